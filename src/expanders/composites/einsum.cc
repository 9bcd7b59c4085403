// Einstein summation, as diagonals, sums and one matrix product per further operand.
#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/promotion.h"

namespace expander {
namespace {

// One character per axis. The axes of an ellipsis are named by the codes just below 'A', so that
// they line up from the right and sort before the letters.
using Labels = std::string;

struct Term {
  NodePtr value;
  Labels labels;

  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Dims sizes(const Labels& chosen) const {
    Dims sizes;
    for (const char label : chosen) sizes.push_back(value->dim(axis(label)));
    return sizes;
  }
};

constexpr std::string_view kEllipsis = "...";

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels Without(Labels labels, const Labels& unwanted) {
  std::erase_if(labels, [&](char label) { return Has(unwanted, label); });
  return labels;
}

Labels Within(const Labels& labels, const Labels& wanted) {
  return Without(labels, Without(labels, wanted));
}

// The labels of one subscript, whose ellipsis, if it has one, stands for `ellipsis_rank` axes.
Labels ParseSubscript(std::string text, int64_t ellipsis_rank) {
  const size_t ellipsis = text.find(kEllipsis);
  if (ellipsis != std::string::npos) text.erase(ellipsis, kEllipsis.size());
  for (const char c : text) {
    Require(('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'),
            "a subscript takes letters and one ellipsis, but has '", c, "'");
  }
  for (int64_t i = 1; ellipsis != std::string::npos && i <= ellipsis_rank; ++i) {
    text.insert(ellipsis, 1, static_cast<char>('A' - i));
  }
  return text;
}

struct Equation {
  std::vector<Term> terms;
  Labels result;
};

// A size of 1 stretches, as in NumPy.
void CheckLabelSizes(const std::vector<Term>& terms) {
  std::map<char, std::pair<SymInt, size_t>> seen;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (int64_t axis = 0; axis < std::ssize(terms[i].labels); ++axis) {
      const char label = terms[i].labels[axis];
      const SymInt size = terms[i].value->dim(axis);
      if (!size.is_constant() || size == 1) continue;
      const auto& [known, where] = seen.try_emplace(label, size, i).first->second;
      Require(known == size, label >= 'A' ? Text("the label ", label) : "an axis of the ellipsis",
              " has size ", known, " in operand ", where, ", but ", size, " in operand ", i);
    }
  }
}

Equation ParseEquation(std::string text, const NodePtrList& operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::vector<std::string> subscripts(1);
  for (const char c : text.substr(0, arrow)) {
    c == ',' ? subscripts.push_back("") : subscripts.back().push_back(c);
  }
  Require(subscripts.size() == operands.size(), "the equation has ", subscripts.size(),
          " subscripts for ", operands.size(), " operands");

  Equation equation;
  Labels all;
  int64_t ellipsis_rank = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t unnamed = operands[i]->rank() - std::ssize(ParseSubscript(subscripts[i], 0));
    const Labels labels = ParseSubscript(subscripts[i], unnamed);
    Require(std::ssize(labels) == operands[i]->rank(), "the subscript \"", subscripts[i],
            "\" does not fit ", operands[i]->type());
    equation.terms.push_back({operands[i], labels});
    all += labels;
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
  }

  CheckLabelSizes(equation.terms);

  // Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
  std::string result(kEllipsis);
  std::ranges::sort(all);
  for (const char label : all) {
    if (label >= 'A' && std::ranges::count(all, label) == 1) result += label;
  }
  if (arrow != std::string::npos) result = text.substr(arrow + 2);
  equation.result = ParseSubscript(result, ellipsis_rank);
  for (const char label : equation.result) {
    Require(Has(all, label), "the result's label ", label, " is in no operand");
    Require(std::ranges::count(equation.result, label) == 1, "the result repeats label ", label);
  }
  return equation;
}

NodePtr Arranged(const IrBuilder* ib, const Term& term, const Labels& order) {
  ShapeVector perm;
  for (const char label : order) perm.push_back(term.axis(label));
  return ib->Transpose(term.value, perm);
}

// Takes the diagonal wherever a label repeats.
Term Diagonals(const IrBuilder* ib, Term term) {
  auto& [value, labels] = term;
  for (int64_t axis = value->rank() - 1; axis > 0; --axis) {
    const int64_t first = term.axis(labels[axis]);
    if (first == axis) continue;
    const SymInt size = value->dim(first);
    const NodePtr square = ib->MoveAxis(WithSize(ib, value, axis, size), axis, first + 1);
    value = ib->Gather(MergeWithNext(ib, square, first), ib->Iota(size) * (size + 1), first);
    labels.erase(axis, 1);
  }
  return term;
}

Term SummedDownTo(const IrBuilder* ib, const Term& term, const Labels& needed) {
  ShapeVector axes;
  for (const char label : Without(term.labels, needed)) axes.push_back(term.axis(label));
  if (axes.empty()) return term;
  return {ib->ReduceSum(term.value, axes, false), Within(term.labels, needed)};
}

// The product of two terms, summed over the labels that they share and that are not `needed`.
Term Contracted(const IrBuilder* ib, const Term& a, const Term& b, const Labels& needed) {
  const Labels batch = Within(Within(a.labels, b.labels), needed);
  const Labels inner = Without(Within(a.labels, b.labels), needed);
  const Dims inner_sizes = BroadcastShapes(a.sizes(inner), b.sizes(inner));
  const auto own = [&](const Term& term) { return Without(term.labels, batch + inner); };
  // As [batch..., own, inner].
  const auto matrices = [&](const Term& term) {
    const NodePtr whole = ib->BroadcastTo(Arranged(ib, term, batch + own(term) + inner),
                                          Joined({term.sizes(batch + own(term)), inner_sizes}));
    const Dims matrix = {Product(term.sizes(own(term))), Product(inner_sizes)};
    return ib->Reshape(whole, Joined({term.sizes(batch), matrix}));
  };
  const NodePtr product = inner.empty() ? matrices(a) * ib->MoveAxis(matrices(b), -1, -2)
                                        : ib->MatMul(matrices(a), matrices(b), false, true);
  const Dims shape = Joined({DimsBefore(product, -2), a.sizes(own(a)), b.sizes(own(b))});
  return {ib->Reshape(product, shape), batch + own(a) + own(b)};
}

// Operands are contracted from left to right.
NodePtrList Evaluate(const IrBuilder* ib, const Equation& equation) {
  const auto& [terms, result] = equation;
  Term total = Diagonals(ib, terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    const Term next = SummedDownTo(ib, Diagonals(ib, terms[i]), needed + total.labels);
    total = Contracted(ib, SummedDownTo(ib, total, needed + next.labels), next, needed);
  }
  return {Arranged(ib, SummedDownTo(ib, total, result), result)};
}

// Whether a sum is an operand of a further step.
bool HasPartialSums(const Equation& equation) {
  const auto& [terms, result] = equation;
  if (terms.size() != 2) return terms.size() > 2;
  return !Without(terms[0].labels, terms[1].labels + result).empty() ||
         !Without(terms[1].labels, terms[0].labels + result).empty();
}

constexpr char kEinsum[] = "x, rest...; equation";

Equation EquationOf(const IrBuilder* ib) {
  return ParseEquation(ib->attr<std::string>("equation"), ib->inputs());
}

// NumPy's einsum. A single product keeps its 16-bit operands, for the hardware that is made for
// them.
REG_EXPANDER_FUNC("Einsum").Takes(kEinsum).SetBody(BODYFUNC(ib) {
  const Equation equation = EquationOf(ib);
  const DType dtype = ib->input(0)->dtype();
  if (WideDType(dtype) != dtype && HasPartialSums(equation))
    return ib->Decline("its partial sums need f32");
  return Evaluate(ib, equation);
});

REG_EXPANDER_FUNC("Einsum")
    .Takes(kEinsum)
    .AsAlternative("wide partial sums")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return Evaluate(ib, EquationOf(ib)); });

}  // namespace
}  // namespace expander
