// Builds the statements of a `LoopKernel`, in order. Names are hints, and are made unique.
#ifndef EXPANDER_KERNEL_LOOP_BUILDER_H_
#define EXPANDER_KERNEL_LOOP_BUILDER_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fusion/access.h"
#include "kernel/loop_ir.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

class LoopBuilder {
 public:
  using Body = llvm::function_ref<void()>;
  using CountedBody = llvm::function_ref<void(const Expr&)>;
  // See `Stmt::Kind::kFor`.
  struct Bounds {
    Expr begin;
    Expr end;
    Expr step = 1;
    int unroll = 0;
    bool whole_steps = false;
  };

  virtual ~LoopBuilder() = default;

  // A symbol below `extent` for index expressions, to be given its values by `Let` or `For`.
  SymInt Counter(const std::string& name, const SymInt& extent);
  Expr Let(const SymInt& symbol, const Expr& value);
  Expr Let(const std::string& name, const Expr& value);
  // Each of these is uninitialised.
  Expr Registers(const std::string& name, const ExprType& type, const Dims& shape = {});
  Expr Scratch(DType dtype, const SymInt& elements);
  Expr Shared(const std::string& name, const ExprType& type, int elements);
  // The array of `dtype` that starts at `element`.
  Expr View(const std::string& name, DType dtype, const Expr& element);
  void Advance(const Expr& view, const Expr& elements);

  void Assign(const Expr& target, const Expr& value) { Add({Stmt::Kind::kAssign, target, value}); }
  void Call(Intrinsic intrinsic, std::vector<Expr> operands = {});
  void ReturnIf(const Expr& condition);
  void Scope(Body body);
  // For finding out what `body` would build.
  void Discarding(Body body) { Collect(body); }
  void If(const Expr& condition, Body body, Body otherwise = {});
  void For(const SymInt& symbol, const Bounds& bounds, Body body);
  void For(const std::string& name, const Bounds& bounds, CountedBody body);
  // Goes on counting in a variable that exists, so `bounds` has no `begin`.
  void Resume(const Expr& counter, const Bounds& bounds, Body body);
  void Unrolled(const SymInt& symbol, int count, Body body) {
    For(symbol, {0, count, 1, count}, body);
  }
  void Unrolled(const std::string& name, int count, CountedBody body) {
    For(name, {0, count, 1, count}, body);
  }
  // One loop for each axis, the last innermost.
  void ForEachPoint(const std::vector<Axis>& axes, Body body);
  // Gives the indices of `axes` the digits of `position`, the last one fastest. Along the axis
  // whose index is `lane_index`, positions count runs of `lanes` points.
  void Locate(const std::vector<Axis>& axes, Expr position, const SymInt& lane_index = 0,
              int lanes = 1);

 protected:
  // The statements that `body` adds, which form a scope.
  virtual std::vector<Stmt> Collect(Body body);
  void Name(const SymInt& symbol, std::string name) { hints_[symbol.name()] = std::move(name); }
  Expr NewVariable(Variable variable);

  LoopKernel result_;

 private:
  void Add(Stmt statement) { result_.body.push_back(std::move(statement)); }
  Expr Declare(Variable variable, const Expr& value = {});
  Variable VariableFor(const SymInt& symbol) const;

  std::map<std::string, std::string> hints_;
  std::map<std::string, int> uses_of_name_;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_LOOP_BUILDER_H_
