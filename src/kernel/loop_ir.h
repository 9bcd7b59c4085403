// The loop IR: how one thread computes its part of a kernel, as structured statements over typed
// expressions. Schedules build it, and `src/render/` prints it without a choice of its own.
#ifndef EXPANDER_KERNEL_LOOP_IR_H_
#define EXPANDER_KERNEL_LOOP_IR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "expander/meta_op.h"
#include "plan/launch.h"

namespace expander {

struct ExprType {
  // An index is the machine's integer for addresses. Its arithmetic never overflows, and only
  // indices that are not negative are divided. A matrix is `lanes` square, and held by a subgroup:
  // the sums of a product, or one of its factors.
  enum class Form { kNumber, kIndex, kMatrix, kLeftMatrix, kRightMatrix };

  constexpr ExprType(DType dtype = DType::kNone, int lanes = 1, Form form = Form::kNumber)
      : dtype(dtype), lanes(lanes), form(form) {}
  bool is_index() const { return form == Form::kIndex; }
  bool is_matrix() const { return form >= Form::kMatrix; }
  int bytes() const { return static_cast<int>(ByteSize(dtype)) * lanes; }
  friend bool operator==(const ExprType&, const ExprType&) = default;

  // One that is narrower than 32 bits, but for bool, can only be moved and cast.
  DType dtype;
  int lanes;
  Form form;
};
inline constexpr ExprType kIndexType(DType::kI64, 1, ExprType::Form::kIndex);

// Scratch belongs to one CPU thread, and shared memory to one workgroup of a GPU.
enum class Space { kRegisters, kScratch, kShared, kGlobal };

struct Variable {
  // Unique in its kernel.
  std::string name;
  ExprType type;
  // Empty unless it is an array.
  Dims shape;
  Space space = Space::kRegisters;
  // Whether it points into another array, at a `kAddress`.
  bool is_view = false;
  // If not 0, the symbol that stands for it in index expressions, until an inner one takes over.
  SymInt symbol;
  // Of a global array: its position in `Launch::buffers`, and whether the kernel leaves it as it
  // is.
  int slot = -1;
  bool read_only = false;
};

// Where an operand is an `element`, its address is meant.
enum class Intrinsic {
  // The work items [first, end) of a CPU thread; a GPU thread's workgroup, and its number in that.
  kFirstItem,
  kEndItem,
  kWorkgroup,
  kThread,
  kAddress,          // (element)
  kSplat,            // (scalar)
  kRamp,             // (first, stride)
  kLaneMask,         // (low, high): true in those lanes. The range may reach past the vector.
  kReduceLanes,      // (vector), by `Node::op`
  kTranspose,        // (array of as many vectors as each has lanes), in place
  kMaskedLoad,       // (element, low, high): the other lanes are 0, and their memory is untouched
  kMaskedLoadEven,   // The same, of every second element.
  kMaskedStore,      // (element, vector, low, high)
  kStreamingStore,   // (element, vector), past the caches. Others see it after `kStoreFence`.
  kStoreFence,       // ()
  kPrefetch,         // (element), which need not exist
  kPrefetchToWrite,  // The same.
  kPrefetchStream,   // (element): asks for one later line, of a long array that is read in order
  kRoundToHalf,      // (f32)
  kPackHalves,       // (f32, f32), as the two f16 of a u32
  kLowHalf,          // (u32), as an f32
  kHighHalf,         // The same.
  kTameDivide,       // (f32, f32), both far from 0 and from infinity
  kMultiplyAdd,      // (a, b, c): a*b + c, rounded once or twice; or the same of matrices
  kRarely,           // (bool), which is mostly false
  kLookUp,           // (table, i32 vector): lanes of the table, by the low bits that can count them
  kSplatBytes,       // (element): the four bytes from it on, in each i32 lane
  // (a, b, c): c plus the four products of a's unsigned bytes and b's signed ones, in each i32
  // lane.
  // See `InstructionSet::ByteDot` for what some machines need of b.
  kDotBytes,
  kMatrixLoad,       // (matrix, array, first, stride, whether it lies by columns)
  kMatrixStore,      // The same.
  kMatrixScale,      // (matrix, matrix): multiplies the first by the second, element by element
  kMatrixCast,       // (matrix), to the dtype of the call
  kShuffleXor,       // (u32, bit): the value in the thread whose number differs by that bit
  kBarrier,          // (): waits for the workgroup, and for its writes to shared memory
  kSubgroupBarrier,  // The same, for the subgroup.
  kReportFault,      // (number in `Launch::checks`, i64 index)
};
std::string_view NameOf(Intrinsic intrinsic);

// Immutable, and cheap to copy. Integers and `SymInt`s convert to indices.
class Expr {
 public:
  enum class Kind {
    kConstant,  // `bits`, which are 0 for a vector or a matrix.
    kIndex,     // `index`, over sizes and the symbols of variables.
    kArgument,  // `index`, a size that is passed to the kernel even if it is a number.
    // `variable` at the operands; one more than it has dimensions picks a lane. With a type that is
    // not the variable's, it is what the bytes from that element on hold.
    kElement,
    // `op` as in the kernel IR. A `Select` by a scalar computes only the operand that it takes.
    kApply,
    kIntrinsic,
  };
  struct Node;

  Expr() = default;
  Expr(const SymInt& index);
  Expr(int64_t index) : Expr(SymInt(index)) {}
  explicit Expr(Node node);

  bool defined() const { return node_ != nullptr; }
  const Node* operator->() const { return node_.get(); }
  // Of a `kElement`.
  Expr operator[](const Expr& index) const;
  Expr As(const ExprType& type) const;
  Expr Moved(const Expr& elements) const;

  // An integer constant on the right takes the type of the left.
  friend Expr operator+(const Expr& a, const Expr& b) { return Binary(MetaOp::Add, a, b); }
  friend Expr operator-(const Expr& a, const Expr& b) { return Binary(MetaOp::Sub, a, b); }
  friend Expr operator*(const Expr& a, const Expr& b) { return Binary(MetaOp::Mul, a, b); }
  friend Expr operator/(const Expr& a, const Expr& b) { return Binary(MetaOp::Div, a, b); }
  friend Expr operator%(const Expr& a, const Expr& b) { return Binary(MetaOp::Rem, a, b); }
  friend Expr operator&(const Expr& a, const Expr& b) { return Binary(MetaOp::BitAnd, a, b); }
  friend Expr operator|(const Expr& a, const Expr& b) { return Binary(MetaOp::BitOr, a, b); }
  friend Expr operator<<(const Expr& a, const Expr& b) { return Binary(MetaOp::ShiftLeft, a, b); }
  friend Expr operator>>(const Expr& a, const Expr& b) { return Binary(MetaOp::ShiftRight, a, b); }
  friend Expr operator<(const Expr& a, const Expr& b) { return Binary(MetaOp::Less, a, b); }
  friend Expr operator>=(const Expr& a, const Expr& b) {
    return Binary(MetaOp::GreaterEqual, a, b);
  }
  friend Expr Equals(const Expr& a, const Expr& b) { return Binary(MetaOp::Equal, a, b); }
  friend Expr Min(const Expr& a, const Expr& b) { return Binary(MetaOp::Minimum, a, b); }
  friend Expr Max(const Expr& a, const Expr& b) { return Binary(MetaOp::Maximum, a, b); }

 private:
  static Expr Binary(MetaOp op, const Expr& a, const Expr& b);

  std::shared_ptr<const Node> node_;
};

struct Expr::Node {
  Kind kind;
  ExprType type;
  std::vector<Expr> operands;
  MetaOp op = MetaOp::Add;
  Intrinsic intrinsic = Intrinsic::kAddress;
  uint64_t bits = 0;
  SymInt index;
  std::shared_ptr<const Variable> variable;
};

Expr Literal(const ExprType& type, uint64_t bits = 0);
inline Expr Always() { return Literal(DType::kBool, 1); }
Expr Argument(const SymInt& size);
Expr Applied(MetaOp op, std::vector<Expr> operands);
// By `Cast` or `Bitcast`. A bool is cast to 0 or 1.
Expr Converted(const Expr& value, ExprType type, MetaOp cast = MetaOp::Cast);
Expr Invoke(Intrinsic intrinsic, const ExprType& type, std::vector<Expr> operands = {});
// `value` itself, if it has that many lanes.
Expr Splat(const Expr& value, int lanes);
Expr Both(const Expr& a, const Expr& b);
Expr Choice(const Expr& condition, const Expr& if_true, const Expr& if_false);
// Whether every guard is at least 0.
Expr Holds(const Dims& guards);

struct Stmt {
  enum class Kind {
    kLet,  // Declares `target`, with `value` if it has one. For scratch that is the first byte.
    kAssign,
    kCall,  // Of the intrinsic `value`.
    // Declares `target` as `value`, or without one goes on from where it stands. Runs `body` while
    // it is below `end`, and adds `step` after each time.
    kFor,
    kIf,  // `value`, then `body`, or else `otherwise`.
    kBlock,
    kReturn,
  };

  Kind kind;
  Expr target;
  Expr value;
  std::vector<Stmt> body;
  std::vector<Stmt> otherwise;
  Expr end;
  Expr step;
  // If not 0, the loop runs at most so often, and is to be unrolled.
  int unroll = 0;
  // Whether it stops as soon as less than a `step` is left.
  bool whole_steps = false;
};

struct LoopKernel {
  // All but its source and its size arguments, which come from printing.
  Launch launch;
  // One for each of the launch's buffers. Bools are u8 there.
  std::vector<Expr> arguments;
  std::vector<Expr> shared;
  std::vector<Stmt> body;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_LOOP_IR_H_
