// One GPU kernel while it is printed. The schedules arrange threads and loops around it, and it
// prints the kernel's instructions at the points that they name.
#ifndef EXPANDER_CODEGEN_GPU_SHADER_H_
#define EXPANDER_CODEGEN_GPU_SHADER_H_

#include <map>
#include <string>
#include <vector>

#include "codegen/gpu/gpu_dialect.h"
#include "codegen/gpu/lanes.h"
#include "codegen/gpu/value_ranges.h"
#include "codegen/printer.h"

namespace expander {

// Threads in a workgroup, unless there is a reason for another number.
inline constexpr int kUsualThreads = 256;
// So many threads keep the largest GPUs busy.
inline constexpr int64_t kBusyThreads = int64_t{1} << 18;

// The least power of two that is at least `value`, but at most `limit`, which is one itself.
// It is for choices that affect only speed: an intricate value counts as its typical one.
SymInt PowerOfTwoFor(const SymInt& value, int64_t limit);

class Shader : public Printer {
 public:
  // Variables by the value that each stands for. Within the lanes, `l` is the lane's number.
  using Variables = std::map<InstrId, std::string>;

  Shader(const Kernel& kernel, GpuDialect& dialect);

  const Kernel& kernel() const { return kernel_; }
  const GpuFeatures& features() const { return dialect_.features(); }
  // The largest power of two, up to `wanted`, that a workgroup can have.
  int Threads(int wanted) const;

  // `Nested`, after which the values computed inside are forgotten.
  template <typename Body>
  void Scope(const std::string& head, const Body& body) {
    const Variables outer = values_;
    Nested(head, body);
    values_ = outer;
  }
  // A loop of `counter` from 0, which the compiler is to unroll.
  template <typename Body>
  void Unrolled(const std::string& counter, int count, const Body& body) {
    Scope(Text("UNROLL for (i32 ", counter, " = 0; ", counter, " < ", count, "; ++", counter, ")"),
          body);
  }
  // Runs `body` once for each lane of a value that has lanes, else just once.
  template <typename Body>
  void ForLanesOf(InstrId id, const Lanes& lanes, const Body& body) {
    HasLanes(id, lanes) ? Unrolled("l", lanes.count, body) : body();
  }

  // Declares the indices of `axes` for the run of lanes with the number `run`.
  void Locate(AxisSet axes, const std::string& run, const Lanes& lanes = {});
  // Prints `roots` and whatever they need that is not known yet. A reduction, scan or dot product
  // among them takes one step in the variable that it is bound to. Values with lanes are forgotten
  // afterwards, but for those that `kept` copies. Stores happen only where `condition` holds.
  void Compute(const std::vector<InstrId>& roots, const Lanes& lanes = {},
               const Variables& kept = {}, const std::string& condition = "");
  // What `Compute` would print.
  std::vector<InstrId> Missing(const std::vector<InstrId>& roots) const;
  bool HasLanes(InstrId id, const Lanes& lanes) const;

  // Declares a variable for a value and its lanes, and with `steps` an array of them by `step`.
  std::string Declare(const std::string& prefix, InstrId id, const Lanes& lanes, int steps = 0);
  // Declares the variable of a reduction, scan or dot product, at its start, and binds it.
  std::string StartTotal(const std::string& prefix, InstrId id, const Lanes& lanes = {});
  // Combines a partial result of the reduction `id` into `total`.
  void Merge(InstrId id, const std::string& total, const std::string& part);
  // As `Merge` with the bound variable as the part. A float sum carries its rounding error in
  // `lost`.
  void MergeExactly(InstrId id, const std::string& total, const std::string& lost);
  void Bind(const Variables& variables);
  bool Knows(InstrId id) const { return values_.contains(id); }
  std::string ValueOf(InstrId id);

  // The words of a load that moves its lanes whole, which are 0 where its guards fail.
  void LoadWords(InstrId id, const Lanes& lanes, const std::string& into);
  // Packs the `count` values in `array` into `words`, as elements of `storage`.
  void Pack(DType storage, const std::string& array, int count, const std::string& words);
  void Clear(const std::string& words, int count);

  std::string Type(DType dtype) { return dialect_.Type(dtype, 1); }
  std::string Zero(DType dtype) { return dialect_.Literal(dtype, 0); }
  std::string Bitcast(DType to, DType from, const std::string& value);
  // Returns the name.
  std::string Share(const SharedArray& array);
  // Notes that a thread's loops may run so many times in all.
  void CountIterations(const SymInt& iterations);

  Launch Finish(const SymInt& workgroups, int threads);

 private:
  void Print(InstrId id, const Lanes& lanes, const std::string& condition);
  void Limit(const SizeLimit& limit);
  void Define(InstrId id, const std::string& value);
  void NameCheckedIndices(const Instr& instr);
  void CheckIndex(InstrId id);
  std::string Widened(const SymInt& index);
  std::string WideIndex(const SymInt& value);
  std::string Load(const Instr& load);
  void StoreIf(const Instr& store, const std::string& condition, const std::string& assignment);
  std::string WordsAt(const Instr& access, const Lanes& lanes);
  void LoadLanes(InstrId id, const Lanes& lanes);
  void StoreLanes(InstrId id, const Lanes& lanes, const std::string& condition);
  DType StorageOf(const Instr& access) const { return kernel_.buffers[access.buffer].dtype; }

  const Kernel& kernel_;
  GpuDialect& dialect_;
  ValueRanges ranges_;
  Variables values_;
  std::vector<SharedArray> shared_;
  std::vector<SizeLimit> limits_;
};

// Mesa's software device ends a thread's loops without a word after this many iterations in all.
inline constexpr int64_t kSoftwareIterations = 65535;

}  // namespace expander

#endif  // EXPANDER_CODEGEN_GPU_SHADER_H_
