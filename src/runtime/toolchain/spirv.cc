// From GLSL to SPIR-V, by glslang.
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "expander/error.h"
#include "glslang/Public/ResourceLimits.h"
#include "glslang/Public/ShaderLang.h"
#include "glslang/SPIRV/GlslangToSpv.h"
#include "runtime/toolchain/toolchain.h"

namespace expander {
namespace {

std::vector<uint32_t> CompileGlsl(const std::string& source) {
  static const bool kStarted = glslang::InitializeProcess();
  Require(kStarted, "glslang failed to start");

  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), 450, /*forwardCompatible=*/false, rules)) {
    Fail("glslang rejected a kernel:\n", shader.getInfoLog());
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) Fail("glslang cannot link a kernel:\n", program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

}  // namespace

std::string SpirvOf(const std::string& glsl, const KernelCache& cache) {
  const glslang::Version version = glslang::GetVersion();
  const std::string key = Text("SPIR-V 1.5 by glslang ", version.major, ".", version.minor, ".",
                               version.patch, "\n", glsl);
  if (std::optional<std::string> cached = cache.Find(key)) return *std::move(cached);
  const std::vector<uint32_t> words = CompileGlsl(glsl);
  std::string bytes(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
  cache.Insert(key, bytes);
  return bytes;
}

}  // namespace expander
