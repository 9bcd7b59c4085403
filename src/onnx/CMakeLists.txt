expander_find_dependency(Protobuf)
expander_find_dependency(ONNX CONFIG)

expander_library(onnx onnx)
target_link_libraries(expander_onnx PUBLIC expander::core PRIVATE onnx_proto)
