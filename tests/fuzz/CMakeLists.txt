# With libFuzzer (scripts/fuzz) this searches for faults. Without, it replays the files it is given.
add_executable(expander_fuzzer readers_fuzzer.cc ${PROJECT_SOURCE_DIR}/src/cli/npy.cc)
expander_use_internals(expander_fuzzer)
set_target_properties(expander_fuzzer PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_link_libraries(expander_fuzzer PRIVATE expander::core expander::onnx expander::torch
                                              expander::runtime)
if(EXPANDER_SANITIZE MATCHES fuzzer)
  target_link_options(expander_fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_definitions(expander_fuzzer PRIVATE EXPANDER_REPLAY_ONLY)
  target_compile_options(expander_fuzzer PRIVATE -O0)
endif()
