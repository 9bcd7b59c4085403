cmake_minimum_required(VERSION 3.25)
project(expander VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_SHARED_LIBS "Build shared libraries, so that plug-ins see the one registry" ON)
option(EXPANDER_WITH_ONNX "Build expander::onnx (needs protobuf)" ON)
option(EXPANDER_WITH_RUNTIME "Build expander::runtime" ON)
option(EXPANDER_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(EXPANDER_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Aggregates here leave trailing members to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${EXPANDER_WERROR}>:-Werror>)

find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(EXPANDER_LLVM_INCLUDE_DIR llvm/ADT/STLExtras.h REQUIRED
          HINTS /usr/lib/llvm-19/include /opt/homebrew/opt/llvm/include)

# The sources under the given folders of src/.
function(expander_sources variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Gives a target the project's internal headers and the libraries that they use.
function(expander_use_internals target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${EXPANDER_LLVM_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
  target_link_libraries(${target} PRIVATE fmt::fmt absl::flat_hash_map absl::flat_hash_set
                                          absl::strings Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# Defines expander::<name> from folders of src/.
function(expander_library name)
  expander_sources(sources ${ARGN})
  add_library(expander_${name} ${sources})
  add_library(expander::${name} ALIAS expander_${name})
  set_target_properties(expander_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(expander_${name} PUBLIC cxx_std_20)
  target_compile_options(expander_${name} PRIVATE -fno-semantic-interposition
                                                  -fvisibility-inlines-hidden)
  expander_use_internals(expander_${name})
endfunction()

expander_library(core support ir interpreter emitter expanders passes)
target_include_directories(expander_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                $<INSTALL_INTERFACE:include>)
target_link_libraries(expander_core PUBLIC absl::status absl::statusor)
# Bodies spend their time inside the builder, so optimising them buys only a longer build.
expander_sources(expander_bodies expanders)
set_source_files_properties(${expander_bodies} PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS EXPANDER_REGISTRATION_ORIGIN=::expander::IrBuilderRegistry::Origin::kBuiltIn)

if(EXPANDER_WITH_ONNX AND EXISTS ${PROJECT_SOURCE_DIR}/src/onnx/CMakeLists.txt)
  add_subdirectory(src/onnx)
endif()
if(EXPANDER_WITH_RUNTIME AND EXISTS ${PROJECT_SOURCE_DIR}/src/runtime/CMakeLists.txt)
  add_subdirectory(src/runtime)
endif()
if(TARGET expander_onnx AND TARGET expander_runtime AND EXISTS ${PROJECT_SOURCE_DIR}/src/cli/CMakeLists.txt)
  add_subdirectory(src/cli)
endif()
if(EXPANDER_BUILD_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt)
  enable_testing()
  add_subdirectory(tests)
endif()
