# ONNX loads a newer protobuf's own description, which clashes with what CMake's module defines.
find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  expander_find_dependency(Protobuf CONFIG)
else()
  expander_find_dependency(Protobuf)
endif()
expander_find_dependency(ONNX CONFIG)

expander_library(onnx onnx)
# Newer releases put their targets in a namespace.
set(onnx_proto onnx_proto)
if(TARGET ONNX::onnx_proto)
  set(onnx_proto ONNX::onnx_proto)
endif()
target_link_libraries(expander_onnx PUBLIC expander::core PRIVATE ${onnx_proto} protobuf::libprotobuf)
