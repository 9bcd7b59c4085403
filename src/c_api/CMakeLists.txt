# Always shared, and exports only the C functions, so it can live beside the other libraries.
expander_sources(sources c_api)
add_library(expander_c SHARED ${sources})
add_library(expander::c ALIAS expander_c)
set_target_properties(expander_c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0)
set_property(GLOBAL APPEND PROPERTY EXPANDER_INSTALLED_TARGETS expander_c)
expander_compile_as_library(expander_c)
target_include_directories(expander_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:include>)
target_link_libraries(expander_c PRIVATE absl::status absl::statusor)

# It takes the objects of the folders that run a plan from the libraries that have compiled them.
# An object is named for its source, or in a unity build for its folder.
set(devices "cpu|vulkan")
if(APPLE)
  string(APPEND devices "|metal")
endif()
set(of_source "\\.dir/(\\./)?(src/(support|ir)/|__/plan/|(${devices})/)?[a-z0-9_]+\\.cc\\.o$")
set(of_unit "/unity_src_(support|ir|plan|runtime|runtime_(${devices}))_cxx")
foreach(library expander_core expander_runtime)
  set(objects "$<FILTER:$<TARGET_OBJECTS:${library}>,INCLUDE,${of_source}|${of_unit}>")
  target_link_libraries(expander_c PRIVATE "$<BUILD_INTERFACE:${objects}>")
endforeach()
add_dependencies(expander_c expander_core expander_runtime)

if(APPLE)
  target_link_options(expander_c PRIVATE LINKER:-dead_strip LINKER:-exported_symbol,_expander_*)
  target_link_libraries(expander_c PRIVATE "-framework Foundation" "-framework Metal"
                                           "-framework CoreGraphics")
else()
  target_link_options(expander_c PRIVATE LINKER:--gc-sections LINKER:--as-needed
                      LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  if(NOT EXPANDER_SANITIZE)
    target_link_options(expander_c PRIVATE LINKER:--no-undefined)
  endif()
endif()
