// --shape NAME=1,3,224,224
#ifndef EXPANDER_CLI_SHAPE_FLAG_H_
#define EXPANDER_CLI_SHAPE_FLAG_H_

#include <string>

#include "expander/expander.h"

namespace expander::cli {

// Binds the symbolic sizes of the input that `assignment` names, so that they are fixed wherever
// they occur. An input of unknown rank gets the shape itself.
void FixShape(const std::string& assignment, Graph& graph, Bindings& bindings);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_SHAPE_FLAG_H_
