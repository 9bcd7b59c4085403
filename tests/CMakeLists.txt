find_package(GTest CONFIG REQUIRED)
find_library(EXPANDER_MPFR_LIBRARY mpfr REQUIRED)

# One binary holds every C++ test. A folder named after one of src/ tests that folder.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
list(FILTER test_sources EXCLUDE REGEX "/tests/(fuzz|packaging)/[^/]*$")

add_executable(expander_tests ${test_sources})
expander_use_internals(expander_tests)
target_include_directories(expander_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Tests spend their time inside the library, so optimising them buys only a longer build.
target_compile_options(expander_tests PRIVATE -O0)
target_link_libraries(expander_tests PRIVATE expander::core $<TARGET_NAME_IF_EXISTS:expander::onnx>
                                             $<TARGET_NAME_IF_EXISTS:expander::runtime>
                                             GTest::gmock_main GTest::gmock ${EXPANDER_MPFR_LIBRARY})
set_source_files_properties(testing/files.cc PROPERTIES
  COMPILE_DEFINITIONS EXPANDER_PROJECT_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME expander_tests COMMAND expander_tests --gtest_brief=1)
