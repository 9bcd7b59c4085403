cmake_minimum_required(VERSION 3.25)
project(expander VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Expands tensor operators into any op set, and compiles them to fused kernels")

include(CMakeDependentOption)
option(EXPANDER_WITH_ONNX "Build expander::onnx (needs protobuf)" ON)
option(EXPANDER_WITH_TORCH "Build expander::torch (needs minizip)" ON)
option(EXPANDER_WITH_RUNTIME "Build expander::runtime" ON)
cmake_dependent_option(EXPANDER_WITH_C_RUNTIME "Build expander::c, which runs saved plans" ON
                       EXPANDER_WITH_RUNTIME OFF)
cmake_dependent_option(EXPANDER_BUILD_CLI "Build the program" ${PROJECT_IS_TOP_LEVEL}
                       "EXPANDER_WITH_ONNX;EXPANDER_WITH_TORCH;EXPANDER_WITH_RUNTIME" OFF)
cmake_dependent_option(EXPANDER_BUILD_TESTS "Build the tests and examples" ON
                       "EXPANDER_BUILD_CLI;EXPANDER_WITH_C_RUNTIME" OFF)
cmake_dependent_option(EXPANDER_BUILD_PYTHON "Build the Python package (needs nanobind)" OFF
                       EXPANDER_BUILD_CLI OFF)
option(EXPANDER_INSTALL "Add the rules that install and package" ${PROJECT_IS_TOP_LEVEL})
option(EXPANDER_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
set(EXPANDER_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")
# Shared by default, so that plug-ins see the one registry. A parent project's default is left alone.
if(NOT DEFINED BUILD_SHARED_LIBS)
  set(BUILD_SHARED_LIBS ON)
endif()

if(SKBUILD)
  include(python/prerequisites.cmake)
endif()
include(cmake/compiler_settings.cmake)
include(cmake/libraries.cmake)

find_package(absl CONFIG REQUIRED)
expander_find_dependency(fmt CONFIG)
expander_find_dependency(Threads)
find_path(EXPANDER_LLVM_INCLUDE_DIR llvm/ADT/STLExtras.h REQUIRED
          HINTS /usr/lib/llvm-19/include /opt/homebrew/opt/llvm/include)

expander_library(core support ir interpreter emitter driver fusion passes)
target_include_directories(expander_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                $<INSTALL_INTERFACE:include>)
target_link_libraries(expander_core PUBLIC absl::status absl::statusor)
expander_add_bodies(expander_core expanders)
expander_embed_targets(src/emitter/targets/built_in_targets.cc src/emitter/targets/files)
# Unlike the other bodies, these run for every single node that is exported.
set_source_files_properties(src/expanders/forms/availability.cc src/expanders/forms/onnx_form.cc
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

if(EXPANDER_WITH_ONNX)
  add_subdirectory(src/onnx)
endif()
if(EXPANDER_WITH_TORCH)
  add_subdirectory(src/torch)
endif()
if(EXPANDER_WITH_RUNTIME)
  add_subdirectory(src/runtime)
endif()
if(EXPANDER_WITH_C_RUNTIME)
  add_subdirectory(src/c_api)
endif()
if(EXPANDER_BUILD_CLI)
  add_subdirectory(src/cli)
endif()
if(EXPANDER_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(EXPANDER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(EXPANDER_INSTALL)
  include(cmake/packaging.cmake)
endif()
