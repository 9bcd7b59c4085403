find_package(GTest CONFIG REQUIRED)

# One binary holds every C++ test. A folder named after one of src/ tests that folder.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
list(FILTER test_sources EXCLUDE REGEX "/tests/(fuzz|plugins)/[^/]*$")
expander_group_by_folder(${test_sources})

add_executable(expander_tests ${test_sources})
expander_use_internals(expander_tests)
target_include_directories(expander_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Tests spend their time inside the library, so optimising them buys only a longer build.
target_compile_options(expander_tests PRIVATE -O0)
target_link_libraries(expander_tests PRIVATE expander::core $<TARGET_NAME_IF_EXISTS:expander::onnx>
                                             $<TARGET_NAME_IF_EXISTS:expander::torch>
                                             $<TARGET_NAME_IF_EXISTS:expander::runtime>
                                             expander::c GTest::gmock_main GTest::gmock)
target_precompile_headers(expander_tests PRIVATE <expander/runtime.h> <gmock/gmock.h>)
set_source_files_properties(testing/files.cc PROPERTIES
  COMPILE_DEFINITIONS EXPANDER_PROJECT_DIR="${PROJECT_SOURCE_DIR}")

# Shards, so that `ctest -j` keeps the cores busy.
foreach(shard RANGE 3)
  add_test(NAME expander_tests_${shard} COMMAND expander_tests --gtest_brief=1)
  set_tests_properties(expander_tests_${shard} PROPERTIES ENVIRONMENT
    "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard};EXPANDER_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()

# A consumer cannot link an instrumented library without being instrumented itself.
if(EXPANDER_INSTALL AND BUILD_SHARED_LIBS AND NOT EXPANDER_SANITIZE)
  add_test(NAME packages COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-packages --quick)
  set_tests_properties(packages PROPERTIES ENVIRONMENT EXPANDER_BUILD_DIR=${PROJECT_BINARY_DIR})
endif()

add_library(faulty_plugin MODULE plugins/faulty_plugin.cc)
target_link_libraries(faulty_plugin PRIVATE expander::core)

add_subdirectory(fuzz)
