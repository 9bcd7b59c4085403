#include "expander/audit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "audit/blame.h"
#include "audit/reference.h"
#include "audit/sweep.h"
#include "audit/ulp.h"
#include "support/coordinates.h"
#include "support/status.h"

namespace expander {
namespace {

using Tensors = std::vector<Tensor>;

// Small inputs take many rounds to see their samples, and large ones still see each kind of them.
constexpr int64_t kMostRounds = 4000;
// Nudges in random directions may cancel, so an estimate of the condition number takes several.
constexpr int kMostNudges = 12;

// One output in one round.
class Comparison {
 public:
  Comparison(Tensor actual, Tensor expected)
      : actual_(std::move(actual)), expected_(std::move(expected)), conditions_(actual_.size(), 1) {
    Require(actual_.shape() == expected_.shape(), "an output has the shape ", actual_.shape(),
            ", but ", expected_.shape(), " when it is computed in f64");
    for (int64_t i = 0; i < actual_.size(); ++i) {
      errors_.push_back(UlpError(actual_.GetDouble(i), expected_.GetDouble(i), actual_.dtype()));
    }
  }

  // `nudged` is the reference for inputs that are one ULP away.
  void AllowFor(const Tensor& nudged) {
    if (nudged.shape() != expected_.shape()) return;
    for (int64_t i = 0; i < nudged.size(); ++i) {
      const double expected = expected_.GetDouble(i);
      const double moved = std::abs(nudged.GetDouble(i) - expected);
      if (!std::isfinite(moved)) continue;
      conditions_[i] = std::max(conditions_[i], moved / UlpAt(expected, actual_.dtype()));
    }
  }

  // The element with the largest finite error, if that exceeds `floor`.
  std::optional<AuditFinding> WorstAbove(double floor) const {
    std::optional<int64_t> worst;
    for (int64_t i = 0; i < actual_.size(); ++i) {
      if (std::isinf(errors_[i]) || errors_[i] / conditions_[i] <= floor) continue;
      floor = errors_[i] / conditions_[i];
      worst = i;
    }
    return worst ? std::optional(At(*worst)) : std::nullopt;
  }

  std::optional<AuditFinding> FirstNonFinite() const {
    const auto found =
        std::ranges::find_if(errors_, [](double error) { return std::isinf(error); });
    return found != errors_.end() ? std::optional(At(found - errors_.begin())) : std::nullopt;
  }

 private:
  AuditFinding At(int64_t i) const {
    return {.ulp = std::isinf(errors_[i]) ? errors_[i] : errors_[i] / conditions_[i],
            .plain_ulp = errors_[i],
            .actual = actual_.GetDouble(i),
            .expected = expected_.GetDouble(i),
            .index = CoordinatesOf(i, actual_.shape()),
            .shape = actual_.shape()};
  }

  Tensor actual_;
  Tensor expected_;
  std::vector<double> errors_;
  std::vector<double> conditions_;
};

class Auditor {
 public:
  Auditor(const Graph& graph, Backend backend, const Tensors& given, const AuditOptions& options)
      : backend_(backend),
        options_(options),
        given_(given),
        subject_(ValueOrThrow(Compile(graph, backend, options))),
        retypable_(Retypable(graph, given, options)),
        reference_(ValueOrThrow(Compile(Widened(retypable_), Backend::kInterp))),
        sweep_(options.seed) {
    for (const std::string& name : retypable_.output_names) audits_.push_back({name});
    for (const Update& update : retypable_.updates) {
      audits_.push_back({retypable_.value(update.input).name});
    }
    for (size_t i = 0; i < given.size(); ++i) {
      const bool pinned = options.constants.contains(graph.value(graph.body.arguments[i]).name);
      if (IsArithmeticFloat(given[i].dtype()) && !pinned) swept_.push_back(i);
    }
  }

  std::vector<OutputAudit> Run() && {
    Measure(given_);
    for (int64_t round = 0, rounds = Rounds(); round < rounds; ++round) {
      const auto kind = static_cast<Sweep::Kind>(round % Sweep::kKinds);
      Tensors inputs = given_;
      for (const size_t i : swept_)
        inputs[i] = sweep_.Draw(kind, inputs[i].dtype(), inputs[i].shape());
      Measure(inputs);
    }
    // The constants are already inside the retypable graph.
    CompileOptions unbound = options_;
    static_cast<Bindings&>(unbound) = {};
    for (size_t output = 0; output < audits_.size(); ++output) {
      for (auto* finding : {&audits_[output].worst, &audits_[output].non_finite}) {
        if (*finding && (*finding)->ulp > 1)
          Blame(retypable_, output, backend_, unbound, **finding);
      }
    }
    return std::move(audits_);
  }

 private:
  int64_t Rounds() const {
    int64_t largest = 0;
    for (const size_t i : swept_) largest = std::max(largest, given_[i].size());
    if (largest == 0 || options_.samples <= 0) return 0;
    return std::clamp<int64_t>(options_.samples / largest, Sweep::kKinds, kMostRounds);
  }

  // In f64, each element moved by about one ULP of its own dtype.
  Tensors Nudged(const Tensors& inputs) {
    Tensors nudged = Widened(inputs);
    for (const size_t i : swept_) {
      const double epsilon = LimitsOf(inputs[i].dtype()).epsilon;
      nudged[i] = Tensor::Uninitialized(DType::kF64, inputs[i].shape());
      for (int64_t k = 0; k < inputs[i].size(); ++k) {
        nudged[i].SetDouble(k, inputs[i].GetDouble(k) * (1 + sweep_.Sign() * epsilon * 0.75));
      }
    }
    return nudged;
  }

  double WorstSoFar(size_t output) const {
    return audits_[output].worst ? audits_[output].worst->ulp : 0;
  }

  // The condition number is worth its runs only where it decides a new record.
  bool BreaksARecord(const std::vector<Comparison>& outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].WorstAbove(std::max(WorstSoFar(i), 0.5))) return true;
    }
    return false;
  }

  void Measure(const Tensors& inputs) {
    const Tensors actual = ValueOrThrow(subject_.Run(inputs));
    const Tensors expected = ValueOrThrow(reference_.Run(Widened(inputs)));
    std::vector<Comparison> outputs;
    for (size_t i = 0; i < actual.size(); ++i) outputs.emplace_back(actual[i], expected[i]);

    const int nudges = options_.allow_for_condition && !swept_.empty() ? kMostNudges : 0;
    for (int nudge = 0; nudge < nudges && BreaksARecord(outputs); ++nudge) {
      const Tensors nudged = ValueOrThrow(reference_.Run(Nudged(inputs)));
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i].AllowFor(nudged[i]);
    }

    const auto record = [&](std::optional<AuditFinding>& slot, std::optional<AuditFinding> found) {
      if (!found) return;
      found->inputs = inputs;
      slot = std::move(found);
    };
    for (size_t i = 0; i < outputs.size(); ++i) {
      record(audits_[i].worst, outputs[i].WorstAbove(WorstSoFar(i)));
      if (!audits_[i].non_finite) record(audits_[i].non_finite, outputs[i].FirstNonFinite());
    }
  }

  Backend backend_;
  const AuditOptions& options_;
  const Tensors& given_;
  Executable subject_;
  Graph retypable_;
  Executable reference_;
  Sweep sweep_;
  // The positions of the inputs that change from round to round.
  std::vector<size_t> swept_;
  std::vector<OutputAudit> audits_;
};

}  // namespace

absl::StatusOr<std::vector<OutputAudit>> Audit(const Graph& graph, Backend backend,
                                               const std::vector<Tensor>& inputs,
                                               const AuditOptions& options) {
  return Catching([&] {
    for (const Tensor& input : inputs) {
      Require(
          input.dtype() != DType::kF64,
          "cannot audit a graph with an f64 input: there is no higher precision to compare with");
    }
    return Auditor(graph, backend, inputs, options).Run();
  });
}

}  // namespace expander
