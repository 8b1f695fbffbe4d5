# find_package(LinkOrder CONFIG) provides linkorder_enable().
#
# This file is installed twice: in the Python package, and in <prefix>/share/cmake/LinkOrder, where
# CMake finds it through PATH. So it only finds the program, and asks that for the rest.

if(COMMAND linkorder_enable)
  return()
endif()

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
set_property(GLOBAL PROPERTY _LINKORDER_COMMAND "${LinkOrder_EXECUTABLE}")
include("${_linkorder_module}")
