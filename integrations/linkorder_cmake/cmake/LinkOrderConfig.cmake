# find_package(LinkOrder CONFIG) provides linkorder_enable().
#
# This file is installed twice: in the Python package, and in <prefix>/share/cmake/LinkOrder, where
# CMake finds it through PATH. So it only finds the program, and asks that for the rest.

get_filename_component(_linkorder_python_folder "${Python_EXECUTABLE}" DIRECTORY)
find_program(LinkOrder_EXECUTABLE linkorder
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"
  PATHS ${_linkorder_python_folder}
  NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(NOT LinkOrder_EXECUTABLE)
  # A later build may configure again without the PATH that the first had.
  set(LinkOrder_EXECUTABLE "${_LinkOrder_LAST_EXECUTABLE}")
endif()

execute_process(COMMAND "${LinkOrder_EXECUTABLE}" --cmake-module
  OUTPUT_VARIABLE _linkorder_module OUTPUT_STRIP_TRAILING_WHITESPACE
  RESULT_VARIABLE _linkorder_status)
if(NOT _linkorder_status EQUAL 0)
  set(LinkOrder_FOUND FALSE)
  set(LinkOrder_NOT_FOUND_MESSAGE
    "Can't run the linkorder program. Add it to PATH, or set LinkOrder_EXECUTABLE.")
  return()
endif()

set(_LinkOrder_LAST_EXECUTABLE "${LinkOrder_EXECUTABLE}" CACHE INTERNAL "")

execute_process(COMMAND "${LinkOrder_EXECUTABLE}" --version OUTPUT_VARIABLE LinkOrder_VERSION)
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" LinkOrder_VERSION "${LinkOrder_VERSION}")
if((LinkOrder_FIND_VERSION AND LinkOrder_VERSION VERSION_LESS LinkOrder_FIND_VERSION)
    OR (LinkOrder_FIND_VERSION_EXACT AND NOT LinkOrder_VERSION VERSION_EQUAL LinkOrder_FIND_VERSION)
    OR (LinkOrder_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE"
      AND LinkOrder_VERSION VERSION_GREATER LinkOrder_FIND_VERSION_MAX)
    OR (LinkOrder_FIND_VERSION_RANGE_MAX STREQUAL "EXCLUDE"
      AND NOT LinkOrder_VERSION VERSION_LESS LinkOrder_FIND_VERSION_MAX))
  set(LinkOrder_FOUND FALSE)
  set(LinkOrder_NOT_FOUND_MESSAGE
    "The project asks for version ${LinkOrder_FIND_VERSION_COMPLETE}, not ${LinkOrder_VERSION}.")
  return()
endif()

# `linkorder build` has loaded the module already.
if(NOT COMMAND linkorder_enable)
  set_property(GLOBAL PROPERTY _LINKORDER_COMMAND "${LinkOrder_EXECUTABLE}")
  include("${_linkorder_module}")
endif()
