# ONNX loads a newer protobuf's own description, which clashes with what CMake's module defines.
find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  expander_find_dependency(Protobuf CONFIG)
else()
  expander_find_dependency(Protobuf)
endif()
expander_find_dependency(ONNX CONFIG)

expander_library(onnx onnx)
target_link_libraries(expander_onnx PUBLIC expander::core PRIVATE onnx_proto)
