find_package(nlohmann_json CONFIG REQUIRED)
expander_find_dependency(ZLIB)
find_path(EXPANDER_MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(EXPANDER_MINIZIP_LIBRARY minizip REQUIRED)

expander_library(torch torch)
target_include_directories(expander_torch SYSTEM PRIVATE ${EXPANDER_MINIZIP_INCLUDE_DIR})
target_link_libraries(expander_torch PUBLIC expander::core
                      PRIVATE ${EXPANDER_MINIZIP_LIBRARY} ZLIB::ZLIB
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
