find_package(Protobuf REQUIRED)
find_package(ONNX CONFIG REQUIRED)

expander_library(onnx onnx)
target_link_libraries(expander_onnx PUBLIC expander::core PRIVATE onnx_proto)
