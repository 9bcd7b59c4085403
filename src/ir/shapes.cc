#include "ir/shapes.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "expander/error.h"
#include "support/limits.h"

namespace expander {
namespace {

// A Python slice bound as a position in [low, high].
SymInt ResolveBound(const SymInt& bound, const SymInt& size, const SymInt& low,
                    const SymInt& high) {
  if (bound.min() >= kMaxSize) return high;
  if (bound.max() <= -kMaxSize) return low;
  if (bound == 0 && low == 0) return 0;
  if (bound == size) return high;
  if (bound.min() >= 0) return Min(bound, high);
  if (bound.max() < 0) return Max(bound + size, low);
  const SymInt tame = Min(Max(bound, -kMaxSize), kMaxSize);
  return Min(Max(tame + size * IsLess(tame, 0), low), high);
}

bool IsClamped(const SymInt& size) {
  return size.kind() == SymInt::Kind::kMin || size.kind() == SymInt::Kind::kMax ||
         std::ranges::any_of(size.operands(), IsClamped);
}

// The plain span names `size` twice, which lets the pieces of a split add up again, but doubles the
// expression with each slice of a slice. This one names it once.
std::optional<SymInt> CompactSpan(const SymInt& size, const SymInt& begin, const SymInt& end) {
  if (!begin.is_constant() || begin.min() <= -kMaxSize || begin.min() >= kMaxSize) return {};
  const bool to_the_end = end == size || end.min() >= kMaxSize;
  if (begin.min() < 0) return to_the_end ? std::optional(Min(-begin, size)) : std::nullopt;
  if (to_the_end) return size - begin;
  return end.max() < 0 && end.min() > -kMaxSize ? std::optional(size + end - begin) : std::nullopt;
}

bool IsSymbolic(const Attr& attr) {
  if (attr.kind() == Attr::Kind::kInt) return !attr.as<SymInt>().is_constant();
  return attr.kind() == Attr::Kind::kList &&
         std::ranges::any_of(attr.as<std::vector<Attr>>(), IsSymbolic);
}

Attr MapSymbolicSizes(const Attr& attr, const std::function<SymInt(const SymInt&)>& map) {
  if (!IsSymbolic(attr)) return attr;
  if (attr.kind() == Attr::Kind::kInt) return map(attr.as<SymInt>());
  auto items = attr.as<std::vector<Attr>>();
  for (Attr& item : items) item = MapSymbolicSizes(item, map);
  return items;
}

}  // namespace

int64_t NormalizeAxis(int64_t axis, int64_t rank) {
  Require(-rank <= axis && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

ShapeVector NormalizeAxes(const ShapeVector& axes, int64_t rank) {
  ShapeVector sorted(axes.empty() ? rank : 0);
  std::iota(sorted.begin(), sorted.end(), 0);
  for (const int64_t axis : axes) sorted.push_back(NormalizeAxis(axis, rank));
  std::ranges::sort(sorted);
  Require(std::ranges::adjacent_find(sorted) == sorted.end(), "the axes ", axes, " repeat an axis");
  return sorted;
}

Dims BroadcastShapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    SymInt& dim = result[result.size() - shorter.size() + i];
    if (dim == shorter[i] || shorter[i] == 1) continue;
    Require(!ProvablyDifferent(dim, shorter[i]) || !ProvablyDifferent(dim, 1) ||
                !ProvablyDifferent(shorter[i], 1),
            "the shapes ", a, " and ", b, " do not broadcast");
    dim = Bcast(dim, shorter[i]);
  }
  return result;
}

SliceRange ResolveSlice(const SymInt& size, const SymInt& begin, const SymInt& end,
                        int64_t stride) {
  Require(stride != 0, "a slice's stride must not be 0");
  const int64_t step = std::abs(std::clamp(stride, -kMaxSize, kMaxSize));
  const SymInt low = stride > 0 ? 0 : -1;
  const SymInt start = ResolveBound(begin, size, low, size + low);
  const SymInt stop = ResolveBound(end, size, low, size + low);
  const std::optional<SymInt> compact =
      stride > 0 && IsClamped(size) ? CompactSpan(size, begin, end) : std::nullopt;
  const SymInt span = compact.value_or(stride > 0 ? stop - start : start - stop);
  return {start, CeilDiv(span == size ? size : Max(span, 0), step)};
}

SymInt WindowCount(const SymInt& size, const SymInt& window, int64_t stride, int64_t dilation) {
  Require(stride > 0 && dilation > 0, "strides and dilations must be positive, but are ", stride,
          " and ", dilation);
  return FloorDiv(size - (window - 1) * dilation - 1 + stride, stride);
}

bool MayBeSame(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype && a.dtype != DType::kUnknown && b.dtype != DType::kUnknown) return false;
  return !a.shape || !b.shape ||
         std::ranges::equal(*a.shape, *b.shape, [](const SymInt& x, const SymInt& y) {
           return x == y || !ProvablyDifferent(x, y);
         });
}

bool IsStatic(const Dims& dims) { return std::ranges::all_of(dims, &SymInt::is_constant); }

ShapeVector StaticShape(const Dims& dims) {
  ShapeVector shape;
  for (const SymInt& dim : dims) shape.push_back(dim.constant());
  return shape;
}

Dims Substitute(const Dims& dims, const SymbolLookup& lookup) {
  Dims result;
  for (const SymInt& dim : dims) result.push_back(dim.Substitute(lookup));
  return result;
}

TensorType Substitute(const TensorType& type, const SymbolLookup& lookup) {
  return type.shape ? TensorType{type.dtype, Substitute(*type.shape, lookup)} : type;
}

Attrs Substitute(const Attrs& attrs, const SymbolLookup& lookup) {
  Attrs result = attrs;
  for (auto& [name, attr] : result) {
    attr = MapSymbolicSizes(attr, [&](const SymInt& size) { return size.Substitute(lookup); });
  }
  return result;
}

void ForEachSymbolicSize(const Attrs& attrs, const std::function<void(const SymInt&)>& visit) {
  for (const auto& [name, attr] : attrs) {
    MapSymbolicSizes(attr, [&](const SymInt& size) {
      visit(size);
      return size;
    });
  }
}

}  // namespace expander
