#ifndef EXPANDER_SUPPORT_COORDINATES_H_
#define EXPANDER_SUPPORT_COORDINATES_H_

#include "expander/types.h"

namespace expander {

// Of the element at this row-major position.
inline ShapeVector CoordinatesOf(int64_t position, const ShapeVector& shape) {
  ShapeVector coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    coordinates[axis] = position % shape[axis];
  }
  return coordinates;
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_COORDINATES_H_
