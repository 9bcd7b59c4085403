// Expands ops straight into MLIR's tosa dialect, with no `Graph` in between.
//
//   tosa_host Softmax LayerNorm Gelu | mlir-opt
//
// prints a function for each named op, applied to a tensor<4x8xf32>.
#include <expander/target.h>
#include <llvm/Support/raw_ostream.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Tosa/IR/TosaOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Verifier.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace {

using expander::Call;
using expander::DType;
using expander::MetaOp;
using expander::NodePtr;
using expander::NodePtrList;
using expander::ShapeVector;
using expander::TensorType;

// The meta-ops that this host can emit. The driver writes the others, such as Div, Less and Sqrt,
// in terms of these.
const std::map<MetaOp, std::string> kElementwise = {
    {MetaOp::Abs, "abs"},
    {MetaOp::Add, "add"},
    {MetaOp::Cast, "cast"},
    {MetaOp::Equal, "equal"},
    {MetaOp::Erf, "erf"},
    {MetaOp::Exp, "exp"},
    {MetaOp::Floor, "floor"},
    {MetaOp::Greater, "greater"},
    {MetaOp::GreaterEqual, "greater_equal"},
    {MetaOp::Log, "log"},
    {MetaOp::LogicalAnd, "logical_and"},
    {MetaOp::LogicalNot, "logical_not"},
    {MetaOp::LogicalOr, "logical_or"},
    {MetaOp::Maximum, "maximum"},
    {MetaOp::Minimum, "minimum"},
    {MetaOp::Mul, "mul"},
    {MetaOp::Neg, "negate"},
    {MetaOp::Reciprocal, "reciprocal"},
    {MetaOp::Rsqrt, "rsqrt"},
    {MetaOp::Select, "select"},
    {MetaOp::Sub, "sub"},
    {MetaOp::Tanh, "tanh"},
};
const std::map<MetaOp, std::string> kReductions = {
    {MetaOp::ReduceMax, "reduce_max"},
    {MetaOp::ReduceMin, "reduce_min"},
    {MetaOp::ReduceProd, "reduce_prod"},
    {MetaOp::ReduceSum, "reduce_sum"},
};
const std::set<MetaOp> kViews = {MetaOp::BroadcastTo, MetaOp::Reshape, MetaOp::Transpose};

bool IsSupportedType(const TensorType& type) {
  return (type.dtype == DType::kF32 || type.dtype == DType::kBool) && type.shape &&
         std::ranges::all_of(*type.shape, &expander::SymInt::is_constant);
}

bool IsLegal(const Call& call) {
  const auto op = expander::MetaOpNamed(call.op);
  return op && (kElementwise.contains(*op) || kReductions.contains(*op) || kViews.contains(*op)) &&
         std::ranges::all_of(call.result_types, IsSupportedType) &&
         std::ranges::all_of(call.operands, [](auto& x) { return IsSupportedType(x->type()); });
}

// An MLIR value, a constant, or both.
class TosaNode : public expander::Node {
 public:
  TosaNode(expander::Emitter* host, TensorType type, mlir::Value value,
           expander::Attr constant = {})
      : Node(host), type_(std::move(type)), value_(value), constant_(std::move(constant)) {}

  const TensorType& type() const override { return type_; }
  expander::ValuePtr GetValue() const override { return constant_; }
  std::any obj() const override { return value_; }

 private:
  TensorType type_;
  mlir::Value value_;
  expander::Attr constant_;
};

class TosaEmitter : public expander::Emitter {
 public:
  explicit TosaEmitter(mlir::OpBuilder& builder) : builder_(builder) {}

  NodePtr EmitValue(const expander::ValuePtr& value) override {
    if (value.kind() != expander::Attr::Kind::kTensor) {
      return std::make_shared<TosaNode>(this, TensorType(), nullptr, value);
    }
    const auto tensor = value.as<expander::Tensor>();
    return std::make_shared<TosaNode>(this, tensor.type(), Constant(tensor), value);
  }

 protected:
  NodePtr EmitOp(MetaOp op, const NodePtrList& /*args*/,
                 const expander::NodePtrDict& /*kargs*/) override {
    const Call& call = current_call();
    return std::make_shared<TosaNode>(this, call.result_types[0], Lower(op, call));
  }

 private:
  mlir::Value Lower(MetaOp op, const Call& call) {
    const NodePtr& x = call.operands[0];
    const DType dtype = call.result_types[0].dtype;
    const auto shape = expander::Attr(*call.result_types[0].shape).as<ShapeVector>();
    if (op == MetaOp::Reshape) return Reshape(x->as<mlir::Value>(), shape);
    if (op == MetaOp::Transpose) {
      const auto perm = call.attrs.at("perm").as<ShapeVector>();
      const auto order = expander::Tensor::FromInts(DType::kI32, {x->rank()}, perm);
      return Create("transpose", TypeOf(dtype, shape), {x->as<mlir::Value>(), Constant(order)});
    }
    if (op == MetaOp::BroadcastTo) return Broadcast(WithRank(x, shape.size()), shape);
    if (kReductions.contains(op)) {
      const auto axes = call.attrs.at("axis").as<ShapeVector>();
      return Reshape(Reduce(kReductions.at(op), x, axes), shape);
    }
    llvm::SmallVector<mlir::Value> operands;
    for (const NodePtr& each : call.operands) operands.push_back(WithRank(each, shape.size()));
    mlir::NamedAttrList attrs;
    if (op == MetaOp::Mul) attrs.set("shift", builder_.getI8IntegerAttr(0));
    return Create(kElementwise.at(op), TypeOf(dtype, shape), operands, attrs);
  }

  // tosa reduces one axis at a time, and keeps it.
  mlir::Value Reduce(const std::string& name, const NodePtr& x, const ShapeVector& axes) {
    auto value = x->as<mlir::Value>();
    ShapeVector shape = x->GetShape();
    for (const int64_t axis : axes) {
      shape[axis] = 1;
      value = Create(name, TypeOf(x->dtype(), shape), value,
                     builder_.getNamedAttr("axis", builder_.getI32IntegerAttr(axis)));
    }
    return value;
  }

  mlir::Value Broadcast(mlir::Value x, const ShapeVector& shape) {
    auto type = mlir::cast<mlir::ShapedType>(x.getType());
    ShapeVector multiples;
    for (const auto& [from, to] : llvm::zip(type.getShape(), shape)) {
      multiples.push_back(from == 1 ? to : 1);
    }
    return Create("tile", type.clone(shape), x,
                  builder_.getNamedAttr("multiples", builder_.getDenseI64ArrayAttr(multiples)));
  }

  // tosa broadcasts only between equal ranks.
  mlir::Value WithRank(const NodePtr& x, size_t rank) {
    ShapeVector shape = x->GetShape();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return Reshape(x->as<mlir::Value>(), shape);
  }

  mlir::Value Reshape(mlir::Value x, const ShapeVector& shape) {
    const auto type = mlir::cast<mlir::ShapedType>(x.getType()).clone(shape);
    if (type == x.getType()) return x;
    return Create("reshape", type, x,
                  builder_.getNamedAttr("new_shape", builder_.getDenseI64ArrayAttr(shape)));
  }

  mlir::Value Constant(const expander::Tensor& tensor) {
    const mlir::RankedTensorType type = TypeOf(tensor.dtype(), tensor.shape());
    const auto* bytes = reinterpret_cast<const char*>(tensor.data());
    const mlir::Attribute elements =
        tensor.dtype() == DType::kBool
            ? mlir::DenseElementsAttr::get(type,
                                           llvm::SmallVector<bool>(bytes, bytes + tensor.size()))
            : mlir::DenseElementsAttr::getFromRawBuffer(type, {bytes, tensor.byte_size()});
    return Create("const", type, {}, builder_.getNamedAttr("value", elements));
  }

  mlir::RankedTensorType TypeOf(DType dtype, const ShapeVector& shape) {
    if (dtype == DType::kF32) return mlir::RankedTensorType::get(shape, builder_.getF32Type());
    const unsigned bits = dtype == DType::kBool ? 1 : expander::BitWidth(dtype);
    return mlir::RankedTensorType::get(shape, builder_.getIntegerType(bits));
  }

  mlir::Value Create(const std::string& name, mlir::Type type, mlir::ValueRange operands,
                     llvm::ArrayRef<mlir::NamedAttribute> attrs = {}) {
    const mlir::OperationState state(builder_.getUnknownLoc(), "tosa." + name, operands, type,
                                     attrs);
    return builder_.create(state)->getResult(0);
  }

  mlir::OpBuilder& builder_;
};

absl::Status AddFunction(mlir::ModuleOp module, const std::string& op) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  const mlir::Location location = builder.getUnknownLoc();
  const mlir::Type input = mlir::RankedTensorType::get({4, 8}, builder.getF32Type());
  auto function =
      builder.create<mlir::func::FuncOp>(location, op, builder.getFunctionType(input, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());

  TosaEmitter host(builder);
  expander::Driver driver(host, {.name = "tosa", .is_legal = IsLegal});
  const TensorType type{DType::kF32, expander::Dims{4, 8}};
  const NodePtr x = std::make_shared<TosaNode>(&host, type, function.getArgument(0));
  const absl::StatusOr<NodePtrList> results = driver.Expand(op, {x});
  if (!results.ok()) return results.status();

  const auto result = results->front()->as<mlir::Value>();
  builder.create<mlir::func::ReturnOp>(location, result);
  function.setType(builder.getFunctionType(input, result.getType()));
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<mlir::func::FuncDialect, mlir::tosa::TosaDialect>();
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  for (int i = 1; i < argc; ++i) {
    if (const absl::Status status = AddFunction(*module, argv[i]); !status.ok()) {
      llvm::errs() << status.ToString() << '\n';
      return 1;
    }
  }
  if (mlir::failed(mlir::verify(*module))) return 1;
  module->print(llvm::outs());
}
