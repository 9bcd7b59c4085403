// Lays out a dot product's operands for the register tile. The first becomes a plain load. The
// second goes into panels of the tile's width, each with the reduced axes in order.
#ifndef EXPANDER_SCHEDULE_CPU_PANELS_H_
#define EXPANDER_SCHEDULE_CPU_PANELS_H_

#include <cstddef>
#include <vector>

#include "kernel/kernel.h"
#include "plan/machine.h"

namespace expander {

// Rows of the first operand by vectors of the second.
struct TileShape {
  int rows;
  int vectors;
};
TileShape TileFor(const SymInt& columns, int lanes, const InstructionSet& isa);

struct Panels {
  enum class Form {
    // They hold the second operand itself.
    kValues,
    // They hold four i8 in each i32, and the first operand is a load of contiguous u8.
    kBytes,
    // They hold narrow codes. Element-wise ops make the operand of these and of other loads, which
    // do not vary along the last axis and have panels of their own.
    kCodes,
  };

  Form form = Form::kValues;
  size_t column_axis = 0;
  TileShape tile{};
  bool constant = false;
  // The load from the panels, and how many terms share each of its elements.
  InstrId load = -1;
  int fields = 1;
  // Where byte products saturate: a load of an i32 for each line of a panel. Bit v is set if vector
  // v could make them, and so is the top bit of each of the four bytes that could.
  InstrId risks = -1;
};

// Adds the kernels that must run first to `packers`.
Panels PackOperands(Kernel& kernel, size_t column_axis, const InstructionSet& isa, Buffers& buffers,
                    std::vector<Kernel>& packers);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_PANELS_H_
