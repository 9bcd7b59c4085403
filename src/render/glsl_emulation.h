// GLSL for a device that has only 32-bit types. A 64-bit integer is a pair of words, and 8- and
// 16-bit elements are fields of the words of their buffer. Every result is exact.
#ifndef EXPANDER_RENDER_GLSL_EMULATION_H_
#define EXPANDER_RENDER_GLSL_EMULATION_H_

#include <cstdint>
#include <span>
#include <string>

#include "render/gpu_dialect.h"

namespace expander {

std::string WordPairNumber(uint64_t bits);
// For an operation whose result or operands are 64-bit integers.
std::string WordPairOperation(const Dialect::Operation& operation);
std::span<const GpuDialect::Definition> WordPairDefinitions();

// The buffer is declared as words. The value is as wide as a word, too.
std::string LoadField(const Variable& buffer, const std::string& index);
std::string StoreField(const Variable& buffer, const std::string& index, const std::string& value);
// For elements of 8 or 16 bits.
std::span<const GpuDialect::Definition> FieldDefinitions(int bits);

}  // namespace expander

#endif  // EXPANDER_RENDER_GLSL_EMULATION_H_
