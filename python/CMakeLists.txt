# The Python package. It can be imported from python/site/ in the build folder.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(site ${PROJECT_BINARY_DIR}/python/site)
set(package ${site}/expander)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
nanobind_add_module(expander_python NB_SUPPRESS_WARNINGS NB_DOMAIN expander ${sources})
set_target_properties(expander_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})
# The linter reads these commands, and nanobind is not ours to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_compile_definitions(expander_python PRIVATE EXPANDER_VERSION="${PROJECT_VERSION}")
target_link_libraries(expander_python PRIVATE expander::core expander::onnx expander::torch
                                              expander::runtime)

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} expander/*)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${site}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

# PyTorch finds its backends in the metadata of installed packages, so the build folder has some.
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml backend REGEX "^expander = \"expander.torch:")
string(REPLACE "\"" "" backend "${backend}")
set(metadata ${site}/expander-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Name: expander\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\n${backend}\n")

if(SKBUILD)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.py]]
    [[$<TARGET_FILE:expander_python>]] [[$<TARGET_FILE:expander_cli>]]
    \"\${CMAKE_INSTALL_PREFIX}/expander\")")
  foreach(dependency IN LISTS EXPANDER_SYSTEM_PACKAGES)
    file(REAL_PATH /usr/share/doc/${dependency}/copyright notice)
    install(FILES ${notice} DESTINATION expander/lib/notices RENAME ${dependency} OPTIONAL)
  endforeach()
endif()
