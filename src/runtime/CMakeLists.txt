expander_library(runtime plan kernel schedule render runtime compiler audit)
expander_find_dependency(nlohmann_json CONFIG)
target_link_libraries(expander_runtime PUBLIC expander::core PRIVATE nlohmann_json::nlohmann_json)
find_path(EXPANDER_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# Every weight of a saved plan goes through it.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/plan/checksum.cc PROPERTIES
  INCLUDE_DIRECTORIES ${EXPANDER_XXHASH_INCLUDE_DIR}
  COMPILE_OPTIONS -O2
  SKIP_PRECOMPILE_HEADERS ON)

# Keeps those of the library's sources that match `pattern` out of the build.
function(expander_leave_out pattern)
  get_target_property(sources expander_runtime SOURCES)
  list(FILTER sources EXCLUDE REGEX /src/runtime/${pattern})
  set_target_properties(expander_runtime PROPERTIES SOURCES "${sources}")
endfunction()

# Vulkan's loader is opened at run time, so only its headers are needed here.
option(EXPANDER_WITH_VULKAN "Build the Vulkan device (needs Vulkan's headers and glslang)" ON)
if(EXPANDER_WITH_VULKAN)
  find_path(EXPANDER_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED HINTS $ENV{VULKAN_SDK}/include)
  expander_find_dependency(SPIRV-Tools-opt CONFIG)
  expander_find_dependency(glslang CONFIG)
  target_include_directories(expander_runtime SYSTEM PRIVATE ${EXPANDER_VULKAN_INCLUDE_DIR})
  target_link_libraries(expander_runtime PRIVATE glslang::glslang glslang::SPIRV
                                                 glslang::glslang-default-resource-limits)
  if(EXPANDER_SANITIZE)
    # glslang is built without the type information that this check reads.
    set_property(SOURCE toolchain/spirv.cc APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=vptr)
    set_property(SOURCE toolchain/spirv.cc PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
  if(BUILD_SHARED_LIBS AND NOT APPLE)
    # A host may bring a glslang of its own, and a driver its own SPIRV-Tools.
    target_link_options(expander_runtime PRIVATE LINKER:--exclude-libs,ALL)
  endif()
else()
  expander_leave_out(vulkan/)
  expander_leave_out(toolchain/spirv.cc)
  set_property(SOURCE gpu_devices.cc toolchain/toolchain.cc APPEND
               PROPERTY COMPILE_DEFINITIONS EXPANDER_WITHOUT_VULKAN)
endif()

if(APPLE)
  find_path(EXPANDER_METAL_CPP_DIR Metal/Metal.hpp REQUIRED PATH_SUFFIXES metal-cpp metal_cpp
            DOC "The folder of Apple's metal-cpp headers")
  expander_leave_out(metal/emulated_device.cc)
  target_include_directories(expander_runtime SYSTEM PRIVATE ${EXPANDER_METAL_CPP_DIR})
  target_link_libraries(expander_runtime PRIVATE "-framework Foundation" "-framework Metal"
                                                 "-framework CoreGraphics")
else()
  expander_leave_out(metal/apple_device.cc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS metal/metal_stdlib.clcpp
                                                                 metal/threadgroups.clcpp)
  file(READ metal/metal_stdlib.clcpp metal_stdlib)
  file(READ metal/threadgroups.clcpp threadgroups)
  file(CONFIGURE OUTPUT metal_emulator_text.h @ONLY CONTENT [[
inline constexpr char kMetalStdlibText[] = R"text(@metal_stdlib@)text";
inline constexpr char kThreadgroupsText[] = R"text(@threadgroups@)text";
]])
  set_property(SOURCE metal/emulated_device.cc APPEND PROPERTY INCLUDE_DIRECTORIES
               ${CMAKE_CURRENT_BINARY_DIR})
endif()
