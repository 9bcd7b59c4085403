#include "ir/meta_op_table.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "expander/error.h"
#include "ir/type_rules.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

std::vector<MetaOpInfo> MakeTable() {
  using enum MetaOp;
  using enum OpClass;
  using D = DTypeClass;
  using P = ParamKind;
  const ParamInfo axis{"axis", P::kInt};
  const ParamInfo shape{"shape", P::kSizes};
  const ParamInfo dst_type{"dst_type", P::kDType};
  const ParamInfo combine{"combine", P::kString};
  const std::vector<ParamInfo> reduce = {{"axis", P::kInts, ShapeVector{}},
                                         {"keepdims", P::kBool, false}};
  // clang-format off
  std::vector<MetaOpInfo> table = {
      {Abs,              kElementwise, 1,  D::kNumber,     rules::Arithmetic},
      {Neg,              kElementwise, 1,  D::kNumber,     rules::Arithmetic},
      {Floor,            kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Round,            kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Reciprocal,       kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Sqrt,             kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Rsqrt,            kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Exp,              kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Log,              kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Erf,              kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Sin,              kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Cos,              kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Tanh,             kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Sinh,             kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {Cosh,             kElementwise, 1,  D::kFloat,      rules::Arithmetic},
      {IsInf,            kElementwise, 1,  D::kFloat,      rules::Predicate},
      {IsNan,            kElementwise, 1,  D::kFloat,      rules::Predicate},
      {LogicalNot,       kElementwise, 1,  D::kBool,       rules::Arithmetic},
      {Add,              kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Sub,              kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Mul,              kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Div,              kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Rem,              kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Maximum,          kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Minimum,          kElementwise, 2,  D::kNumber,     rules::Arithmetic},
      {Equal,            kElementwise, 2,  D::kComputable, rules::Predicate},
      {Greater,          kElementwise, 2,  D::kNumber,     rules::Predicate},
      {GreaterEqual,     kElementwise, 2,  D::kNumber,     rules::Predicate},
      {Less,             kElementwise, 2,  D::kNumber,     rules::Predicate},
      {LessEqual,        kElementwise, 2,  D::kNumber,     rules::Predicate},
      {LogicalAnd,       kElementwise, 2,  D::kBool,       rules::Arithmetic},
      {LogicalOr,        kElementwise, 2,  D::kBool,       rules::Arithmetic},
      {BitAnd,           kElementwise, 2,  D::kInteger,    rules::Arithmetic},
      {BitOr,            kElementwise, 2,  D::kInteger,    rules::Arithmetic},
      {BitXor,           kElementwise, 2,  D::kInteger,    rules::Arithmetic},
      {ShiftLeft,        kElementwise, 2,  D::kInteger,    rules::Arithmetic},
      {ShiftRight,       kElementwise, 2,  D::kInteger,    rules::Arithmetic},
      {Fma,              kElementwise, 3,  D::kFloat,      rules::Arithmetic},
      {Select,           kElementwise, 3,  D::kAny,        rules::Select},
      {Cast,             kElementwise, 1,  D::kAny,        rules::Cast, {dst_type}},
      {Bitcast,          kElementwise, 1,  D::kAny,        rules::Bitcast, {dst_type}},
      {BroadcastTo,      kView,        1,  D::kAny,        rules::BroadcastTo, {shape}},
      {Reshape,          kView,        1,  D::kAny,        rules::Reshape, {shape}},
      {Transpose,        kView,        1,  D::kAny,        rules::Transpose, {{"perm", P::kInts}}},
      {StridedSlice,     kView,        1,  D::kAny,        rules::StridedSlice,
          {{"begin", P::kSizes}, {"end", P::kSizes}, {"strides", P::kInts}}},
      {Unfold,           kView,        1,  D::kAny,        rules::Unfold,
          {axis, {"size", P::kSize}, {"stride", P::kInt, 1}, {"dilation", P::kInt, 1}}},
      {Pad,              kSelection,   2,  D::kAny,        rules::Pad,
          {{"before", P::kSizes}, {"after", P::kSizes}}},
      {Concat,           kSelection,   -1, D::kAny,        rules::Concat, {axis}},
      {Gather,           kSelection,   2,  D::kAny,        rules::Gather, {axis}},
      {Iota,             kGenerator,   0,  D::kAny,        rules::Iota, {{"size", P::kSize}}},
      {Shape,            kGenerator,   1,  D::kAny,        rules::Shape},
      {Sizes,            kGenerator,   0,  D::kAny,        rules::Sizes,
          {{"values", P::kSizes}, {"shape", P::kInts}, {"dtype", P::kDType, DType::kI64}}},
      {ReduceSum,        kReduction,   1,  D::kNumber,     rules::Reduce, reduce},
      {ReduceProd,       kReduction,   1,  D::kNumber,     rules::Reduce, reduce},
      {ReduceMax,        kReduction,   1,  D::kNumber,     rules::Reduce, reduce},
      {ReduceMin,        kReduction,   1,  D::kNumber,     rules::Reduce, reduce},
      {MatMul,           kContraction, 2,  D::kNumber,     rules::MatMul,
          {{"transpose_a", P::kBool, false}, {"transpose_b", P::kBool, false}}},
      {Conv,             kContraction, 2,  D::kNumber,     rules::Conv,
          {{"strides", P::kInts}, {"dilations", P::kInts}, {"pads_before", P::kSizes},
           {"pads_after", P::kSizes}, {"groups", P::kInt, 1}}},
      {Cumulate,         kSequential,  1,  D::kNumber,     rules::Cumulate, {axis, combine}},
      {ArgSort,          kSequential,  1,  D::kNumber,     rules::ArgSort,
          {axis, {"descending", P::kBool, false}}},
      {TensorScatterAdd, kSequential,  3,  D::kNumber,     rules::Scatter},
      {Scatter,          kSequential,  3,  D::kAny,        rules::Scatter, {combine}},
      {Assign,           kEffect,      2,  D::kAny,        rules::Assign},
      {ReadSizes,        kEffect,      1,  D::kInteger,    rules::ReadSizes,
          {{"symbols", P::kSizes, Dims{}}}},
      {If,               kControlFlow, 1,  D::kAny,        nullptr},
      {Loop,             kControlFlow, -1, D::kAny,        nullptr},
  };
  // clang-format on
  std::ranges::sort(table, {}, &MetaOpInfo::op);
  return table;
}

void CheckDType(DTypeClass allowed, DType dtype) {
  const bool computable = IsNumeric(dtype) && !IsStorageOnly(dtype);
  const auto rules = std::to_array<std::pair<bool, std::string_view>>({
      {IsNumeric(dtype), "a numeric or bool"},
      {computable, "a float, integer or bool"},
      {computable && dtype != DType::kBool, "a float or integer"},
      {computable && IsFloat(dtype), "a float"},
      {computable && IsInteger(dtype), "an integer"},
      {dtype == DType::kBool, "a bool"},
  });
  const auto& [holds, expected] = rules[static_cast<size_t>(allowed)];
  Require(holds, "expected ", expected, " operand, but found ", dtype);
}

Attr Canonical(ParamKind kind, const Attr& value) {
  switch (kind) {
    case ParamKind::kInt:
      return value.as<int64_t>();
    case ParamKind::kInts:
      return value.as<ShapeVector>();
    case ParamKind::kSize:
      return value.as<SymInt>();
    case ParamKind::kSizes:
      return value.as<Dims>();
    case ParamKind::kBool:
      return value.as<bool>();
    case ParamKind::kDType:
      return value.as<DType>();
    case ParamKind::kString:
      break;
  }
  return value.as<std::string>();
}

void CanonicalizeParams(const MetaOpInfo& info, Attrs& attrs) {
  for (const auto& [name, value] : attrs) {
    if (std::ranges::count(info.params, name, &ParamInfo::name) == 0) {
      Fail("there is no attribute ", name, "; the op takes (", SignatureOf(info.op), ")");
    }
  }
  for (const ParamInfo& param : info.params) {
    Attr& value = attrs.try_emplace(std::string(param.name), param.fallback).first->second;
    Require(value != nullptr, "the attribute ", param.name, " is required");
    try {
      value = Canonical(param.kind, value);
    } catch (const Error&) {
      RethrowWithin(Text("attribute ", param.name));
    }
  }
}

}  // namespace

const MetaOpInfo& InfoOf(MetaOp op) {
  static const auto* const table = new std::vector<MetaOpInfo>(MakeTable());
  return (*table)[static_cast<size_t>(op)];
}

std::optional<MetaOp> MetaOpNamed(std::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<std::string_view, MetaOp>;
    for (const std::string_view each : MetaOpNames::kAll) {
      map->emplace(each, static_cast<MetaOp>(map->size()));
    }
    return map;
  }();
  const auto found = by_name->find(name);
  return found != by_name->end() ? std::optional(found->second) : std::nullopt;
}

TensorType InferType(MetaOp op, Typing& typing) {
  const MetaOpInfo& info = InfoOf(op);
  const auto count = std::ssize(typing.operands);
  if (info.arity == MetaOpInfo::kVariadic) {
    Require(count > 0, "expected at least one operand");
  } else {
    Require(count == info.arity, "expected ", info.arity, " operands, but found ", count);
  }
  for (const TensorType* operand : typing.operands) {
    Require(operand->is_known(), "expected a tensor of known rank, but found ", *operand);
  }
  if (count > 0) CheckDType(info.dtypes, typing.operands.front()->dtype);
  CanonicalizeParams(info, typing.attrs);

  TensorType type = info.rule(typing);
  Require(type.shape->size() <= kMaxRank, "rank ", type.shape->size(), " is past the limit of ",
          kMaxRank);
  for (const SymInt& dim : *type.shape) {
    Require(dim.max() >= 0, "the result would have the negative size ", dim);
    Require(dim.min() <= kMaxSize, "the result's size ", dim, " is too large");
    typing.assumes |= dim.min() < 0;
  }
  return type;
}

std::string SignatureOf(MetaOp op) {
  const MetaOpInfo& info = InfoOf(op);
  if (op == MetaOp::If) return "cond; then_branch, else_branch";
  if (op == MetaOp::Loop) return "max_trips, cond, carried...; body";
  constexpr std::array kOperands = {"xs...", "", "x", "a, b", "a, b, c"};
  std::vector<std::string> params;
  for (const ParamInfo& param : info.params) {
    params.push_back(param.fallback ? Text(param.name, "=", param.fallback) : Text(param.name));
  }
  return Text(kOperands[info.arity + 1], params.empty() ? "" : "; ", Join(params));
}

}  // namespace expander
