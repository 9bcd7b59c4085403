# pip cannot install system packages, so this names all that are missing before anything else fails.

# Each of Debian's packages, with one of its headers.
set(needed
    python3-dev=Python.h
    libabsl-dev=absl/status/status.h
    libfmt-dev=fmt/format.h
    llvm-19-dev=llvm/ADT/STLExtras.h
    libcli11-dev=CLI/CLI.hpp
    nlohmann-json3-dev=nlohmann/json.hpp
    libdlpack-dev=dlpack/dlpack.h
    libminizip-dev=minizip/unzip.h
    zlib1g-dev=zlib.h
    libxxhash-dev=xxhash.h
    libonnx-dev=onnx/onnx_pb.h
    libprotobuf-dev=google/protobuf/message.h)
if(NOT DEFINED EXPANDER_WITH_VULKAN OR EXPANDER_WITH_VULKAN)
  list(APPEND needed
       libvulkan-dev=vulkan/vulkan_core.h
       glslang-dev=glslang/Public/ShaderLang.h
       spirv-tools=spirv-tools/libspirv.h)
  # glslang's CMake package refers to its programs.
  find_program(glslang_validator glslangValidator NO_CACHE)
  if(NOT glslang_validator)
    set(missing glslang-tools)
  endif()
endif()

foreach(entry IN LISTS needed)
  string(REPLACE = ";" entry ${entry})
  list(POP_FRONT entry package header)
  list(APPEND EXPANDER_SYSTEM_PACKAGES ${package})
  unset(folder)
  find_path(folder ${header} NO_CACHE
            HINTS ${Python_INCLUDE_DIR} ${EXPANDER_LLVM_INCLUDE_DIR} /usr/lib/llvm-19/include)
  if(NOT folder)
    list(APPEND missing ${package})
  endif()
endforeach()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "expander cannot be built without some system packages. On Debian 12, run:\n"
                      "  sudo apt-get install ${missing}\n")
endif()
