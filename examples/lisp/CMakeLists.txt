# An ordinary project, with no mention of linkorder. `linkorder build` needs no edit to it.
cmake_minimum_required(VERSION 3.24)
project(lisp CXX)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

add_executable(lisp src/builtins.cpp src/evaluate.cpp src/main.cpp src/text.cpp src/value.cpp)
target_compile_features(lisp PRIVATE cxx_std_17)
