expander_library(runtime codegen runtime audit)
target_link_libraries(expander_runtime PUBLIC expander::core)
