find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

expander_sources(sources cli)
add_executable(expander_cli ${sources})
add_executable(expander::cli ALIAS expander_cli)
set_target_properties(expander_cli PROPERTIES OUTPUT_NAME expander EXPORT_NAME cli)
set_property(GLOBAL APPEND PROPERTY EXPANDER_INSTALLED_TARGETS expander_cli)
expander_use_internals(expander_cli)
target_link_libraries(expander_cli PRIVATE expander::core expander::onnx expander::torch
                                           expander::runtime CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising the argument parser would only triple the time that it takes to build.
set_source_files_properties(main.cc PROPERTIES
  COMPILE_OPTIONS -O0
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS EXPANDER_VERSION="${PROJECT_VERSION}")
