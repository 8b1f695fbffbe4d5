cmake_minimum_required(VERSION 3.24)
project(columns CXX)

find_package(LinkOrder CONFIG QUIET)
if(LinkOrder_FOUND)
  linkorder_enable()
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The build type" FORCE)
endif()

add_library(engine STATIC src/kernels.cpp src/script.cpp)
target_compile_features(engine PUBLIC cxx_std_17)

add_executable(query src/query.cpp)
add_executable(explain src/explain.cpp)
target_link_libraries(query PRIVATE engine)
target_link_libraries(explain PRIVATE engine)

enable_testing()
add_test(NAME sales COMMAND query data/sales.query WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
