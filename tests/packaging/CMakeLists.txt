# A consumer that takes the project from a git URL. scripts/check-packages builds it.
cmake_minimum_required(VERSION 3.25)
project(fetching_consumer LANGUAGES CXX)
enable_testing()

include(FetchContent)
FetchContent_Declare(expander GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(expander)

add_subdirectory(${expander_SOURCE_DIR}/examples examples)
