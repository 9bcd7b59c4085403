# The examples use only what is installed, so this folder also builds as a project of its own.
cmake_minimum_required(VERSION 3.25)
project(expander_examples LANGUAGES C CXX)
enable_testing()

if(NOT TARGET expander::core)
  find_package(expander CONFIG REQUIRED)
endif()

add_executable(custom_expander custom_expander.cc)
target_link_libraries(custom_expander PRIVATE expander::core)
add_test(NAME custom_expander COMMAND custom_expander)

add_executable(embed_pass embed_pass.cc)
target_link_libraries(embed_pass PRIVATE expander::core)
add_test(NAME embed_pass COMMAND embed_pass)

# A plug-in needs the shared libraries: with a static copy it would have a registry of its own.
get_target_property(core_type expander::core TYPE)
if(core_type STREQUAL SHARED_LIBRARY)
  add_library(snake_plugin MODULE snake_plugin.cc)
  target_link_libraries(snake_plugin PRIVATE expander::core)
endif()

if(TARGET expander::runtime)
  add_executable(run_model run_model.cc)
  target_link_libraries(run_model PRIVATE expander::runtime)
  add_test(NAME run_model COMMAND run_model ${CMAKE_CURRENT_SOURCE_DIR}/transformer.xir)
endif()

if(TARGET expander::c)
  add_executable(run_plan run_plan.c)
  target_link_libraries(run_plan PRIVATE expander::c)
  if(EXPANDER_SANITIZE)
    # An instrumented library needs the C++ part of the sanitizers' runtime.
    set_target_properties(run_plan PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endif()
if(TARGET expander::c AND TARGET expander::cli)
  add_test(NAME compile_plan COMMAND expander::cli compile ${CMAKE_CURRENT_SOURCE_DIR}/softmax.xir
                                     -o softmax.xplan)
  add_test(NAME run_plan COMMAND run_plan softmax.xplan batch=3)
  set_tests_properties(compile_plan PROPERTIES FIXTURES_SETUP plan)
  set_tests_properties(run_plan PROPERTIES FIXTURES_REQUIRED plan
                       PASS_REGULAR_EXPRESSION "y .3, 768. 0.00130208")
endif()

option(EXPANDER_MLIR_EXAMPLE "Build the MLIR host where MLIR 19 is installed" ON)
if(EXPANDER_MLIR_EXAMPLE)
  add_subdirectory(mlir_host)
endif()
