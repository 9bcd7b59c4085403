# How folders of src/ become libraries.

# Finds a package that a library links privately. A static build's consumers must find it too.
macro(expander_find_dependency)
  find_package(${ARGV} REQUIRED)
  string(REPLACE ";" " " expander_arguments "${ARGV}")
  set_property(GLOBAL APPEND_STRING PROPERTY EXPANDER_PRIVATE_DEPENDENCIES
               "find_dependency(${expander_arguments})\n")
endmacro()

# Has a unity build compile those of the given sources that share a folder as one unit.
function(expander_group_by_folder)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# The sources under the given folders of src/.
function(expander_sources variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  list(TRANSFORM ARGN APPEND /*.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  expander_group_by_folder(${sources})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Gives a target the project's internal headers and the libraries that they use.
function(expander_use_internals target)
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${EXPANDER_LLVM_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
  target_link_libraries(${target} PRIVATE fmt::fmt absl::flat_hash_map absl::flat_hash_set
                                          absl::cleanup absl::strings Threads::Threads ${CMAKE_DL_LIBS})
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <filesystem> <mutex> <set>
                            <unordered_map> <expander/expander.h> <expander/ir_builder.h>)
endfunction()

function(expander_compile_as_library target)
  target_compile_options(${target} PRIVATE $<$<NOT:$<PLATFORM_ID:Darwin>>:-fno-semantic-interposition>
                                           -fvisibility-inlines-hidden)
  expander_use_internals(${target})
endfunction()

# Defines expander::<name> from folders of src/.
function(expander_library name)
  expander_sources(sources ${ARGN})
  add_library(expander_${name} ${sources})
  add_library(expander::${name} ALIAS expander_${name})
  set_target_properties(expander_${name} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(expander_${name} PUBLIC cxx_std_20)
  expander_compile_as_library(expander_${name})
  set_property(GLOBAL APPEND PROPERTY EXPANDER_INSTALLED_TARGETS expander_${name})
endfunction()

# Adds folders of built-in expanders to a library.
function(expander_add_bodies library)
  expander_sources(sources ${ARGN})
  add_library(${library}_bodies OBJECT ${sources})
  target_include_directories(${library}_bodies PRIVATE ${PROJECT_SOURCE_DIR}/include)
  expander_compile_as_library(${library}_bodies)
  # Bodies spend their time inside the builder, so optimising them buys only a longer build.
  target_compile_options(${library}_bodies PRIVATE -O0)
  target_compile_definitions(${library}_bodies PRIVATE
    EXPANDER_REGISTRATION_ORIGIN=::expander::IrBuilderRegistry::Origin::kBuiltIn)

  if(BUILD_SHARED_LIBS)
    # After the library's own objects: a linker keeps the first copy of each inline function, and
    # those in the bodies are not optimised.
    set(objects "$<FILTER:$<TARGET_OBJECTS:${library}_bodies>,EXCLUDE,cmake_pch>")
    target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${objects}>)
    add_dependencies(${library} ${library}_bodies)
    return()
  endif()
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_bodies>)
  # Nothing refers to a registration, so a linker would leave its object file out of an archive.
  # The alias is the one name that the library has both here and in an installed package.
  string(REPLACE _ :: alias ${library})
  if(APPLE)
    target_link_options(${library} INTERFACE LINKER:-force_load,$<TARGET_FILE:${alias}>)
  else()
    target_link_options(${library} INTERFACE
                        LINKER:--whole-archive,$<TARGET_FILE:${alias}>,--no-whole-archive)
  endif()
endfunction()

# Lets `source` include "target_files.inc": a {name, text} pair for each target file in `folder`.
function(expander_embed_targets source folder)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.target)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(path IN LISTS files)
    cmake_path(GET path STEM name)
    file(READ ${path} text)
    string(APPEND pairs "{\"${name}\", R\"target(${text})target\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/target_files.inc CONTENT "@pairs@" @ONLY)
  set_source_files_properties(${source} PROPERTIES
                              INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()
