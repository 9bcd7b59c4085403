// One row per meta-op: its class, arity, parameters and type rule.
#ifndef EXPANDER_IR_META_OP_TABLE_H_
#define EXPANDER_IR_META_OP_TABLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "expander/attr.h"
#include "expander/meta_op.h"
#include "expander/types.h"

namespace expander {

// From the freest to the most constrained: fusion compares them.
enum class OpClass {
  kElementwise,
  kView,       // Each result element is one operand element, chosen by position alone.
  kSelection,  // Moves elements too, but chooses by data or among operands.
  kGenerator,  // Made from sizes alone.
  kReduction,
  kContraction,
  kSequential,  // Scans, sorts and scatters.
  kEffect,
  kControlFlow,
};

// What the operands that share the op's dtype may be.
enum class DTypeClass { kAny, kComputable, kNumber, kFloat, kInteger, kBool };

enum class ParamKind { kInt, kInts, kSize, kSizes, kBool, kDType, kString };

struct ParamInfo {
  std::string_view name;
  ParamKind kind;
  // Null for a required parameter.
  Attr fallback;
};

// What a type rule reads and writes.
struct Typing {
  std::vector<const TensorType*> operands;
  // Left in canonical form: defaults filled in, axes non-negative, -1 resolved.
  Attrs& attrs;
  // Set when the rule had to assume something of symbolic sizes. Running the rule again on the
  // actual sizes is the check.
  bool assumes = false;
};

struct MetaOpInfo {
  static constexpr int kVariadic = -1;

  MetaOp op;
  OpClass op_class;
  int arity;
  DTypeClass dtypes;
  TensorType (*rule)(Typing&);
  std::vector<ParamInfo> params;
};

const MetaOpInfo& InfoOf(MetaOp op);

// Checks the operands and attributes, and throws `Error` naming the broken rule. Not for `If` and
// `Loop`, whose types come from their blocks.
TensorType InferType(MetaOp op, Typing& typing);

// In the notation of `RegHelper::Takes`.
std::string SignatureOf(MetaOp op);

}  // namespace expander

#endif  // EXPANDER_IR_META_OP_TABLE_H_
