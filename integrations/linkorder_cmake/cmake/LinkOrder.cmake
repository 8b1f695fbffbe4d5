# linkorder_enable([CONFIG <file>])
#
# Orders the targets of the current project that linkorder.yaml names, wherever they are defined.
# Once all targets exist, they are listed for `linkorder cmake-rules`. That writes a script which
# makes the changes, with the help of the functions at the end of this file.

include_guard(GLOBAL)
cmake_policy(VERSION 3.24)

function(linkorder_enable)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" CONFIG "")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: linkorder_enable([CONFIG <file>])")
  endif()
  if(NOT PROJECT_SOURCE_DIR)
    message(FATAL_ERROR "linkorder_enable() must follow project()")
  endif()
  if(DEFINED arg_CONFIG)
    cmake_path(ABSOLUTE_PATH arg_CONFIG NORMALIZE)
    _linkorder_add_project("${PROJECT_SOURCE_DIR}" "--config=${arg_CONFIG}")
  else()
    _linkorder_add_project("${PROJECT_SOURCE_DIR}" "--near=${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
endfunction()

# The first call for a folder wins, so that `linkorder build --config` overrides the project's.
function(_linkorder_add_project folder config_option)
  get_property(folders GLOBAL PROPERTY _LINKORDER_PROJECTS)
  if(folder IN_LIST folders)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY _LINKORDER_PROJECTS "${folder}")
  set_property(GLOBAL PROPERTY "_LINKORDER_CONFIG ${folder}" "${config_option}")
  if(NOT folders)
    _linkorder_guard_install()
    # Deferred twice, to come after the calls that the project defers.
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
      CALL cmake_language DEFER CALL _linkorder_apply)
  endif()
endfunction()

function(_linkorder_apply)
  get_property(command GLOBAL PROPERTY _LINKORDER_COMMAND)
  get_property(folders GLOBAL PROPERTY _LINKORDER_PROJECTS)
  set(state "${CMAKE_BINARY_DIR}/.linkorder")
  set(platform "")
  if(CMAKE_CROSSCOMPILING)
    list(APPEND platform --cross)
  endif()
  if(APPLE OR WIN32 OR CYGWIN OR NOT "${CMAKE_EXECUTABLE_FORMAT}" MATCHES "^(ELF)?$")
    list(APPEND platform --not-elf)
  endif()
  foreach(folder IN LISTS folders)
    set_property(GLOBAL PROPERTY _LINKORDER_LISTING "")
    _linkorder_list_targets("${CMAKE_SOURCE_DIR}" "${folder}" other FALSE)
    get_property(listing GLOBAL PROPERTY _LINKORDER_LISTING)
    file(WRITE "${state}/cmake-targets.txt" "${listing}")
    get_property(config_option GLOBAL PROPERTY "_LINKORDER_CONFIG ${folder}")
    execute_process(
      COMMAND ${command} cmake-rules "--build=${CMAKE_BINARY_DIR}" "${config_option}" ${platform}
      RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "linkorder can't be enabled; its message is above")
    endif()
    # include() would make the script an input of the build files, but each project rewrites it.
    file(READ "${state}/cmake-rules.cmake" script)
    cmake_language(EVAL CODE "${script}")
  endforeach()
endfunction()

# Adds a line to the listing for each target in `folder` and below. Its fields are the target's type,
# whether `all` builds it, whether it belongs to the project, its name, the targets that it links,
# and the targets that its users have to link.
function(_linkorder_list_targets folder project_folder scope excluded)
  if(folder STREQUAL project_folder)
    set(scope own)
  endif()
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_directory_property(imported DIRECTORY "${folder}" IMPORTED_TARGETS)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  get_directory_property(folder_excluded DIRECTORY "${folder}" EXCLUDE_FROM_ALL)
  if(folder_excluded)
    set(excluded TRUE)
  endif()
  foreach(target IN LISTS targets imported)
    if(NOT TARGET "${target}")
      continue() # An imported target may be visible only in its own folder.
    endif()
    get_target_property(type "${target}" TYPE)
    if(target IN_LIST imported)
      set(type IMPORTED)
    endif()
    get_target_property(target_excluded "${target}" EXCLUDE_FROM_ALL)
    set(membership all)
    if(excluded OR target_excluded)
      set(membership excluded)
    endif()
    _linkorder_targets_in(inputs "${target}" LINK_LIBRARIES SOURCES)
    _linkorder_targets_in(passes_on "${target}"
      INTERFACE_LINK_LIBRARIES INTERFACE_LINK_LIBRARIES_DIRECT INTERFACE_SOURCES)
    set_property(GLOBAL APPEND_STRING PROPERTY _LINKORDER_LISTING
      "${type}\t${membership}\t${scope}\t${target}\t${inputs}\t${passes_on}\n")
  endforeach()
  foreach(child IN LISTS children)
    _linkorder_list_targets("${child}" "${project_folder}" ${scope} ${excluded})
  endforeach()
endfunction()

# Sets `result` to the names of the targets that the given properties of `target` mention.
# Generator expressions can't be evaluated yet, so a target counts under any condition.
function(_linkorder_targets_in result target)
  set(found "")
  foreach(property IN LISTS ARGN)
    get_property(value TARGET "${target}" PROPERTY ${property})
    if(property MATCHES "SOURCES$")
      string(REGEX MATCHALL "TARGET_OBJECTS:[^>]+" value "${value}")
    endif()
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" words "${value}")
    foreach(word IN LISTS words)
      if(TARGET "${word}")
        get_target_property(name "${word}" NAME) # This resolves an alias.
        string(APPEND found " ${name}")
      endif()
    endforeach()
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Puts `launcher` before the target's link command, and relinks when it or `stamp` changes.
function(_linkorder_launch target launcher stamp)
  get_target_property(done "${target}" _LINKORDER_LAUNCHED)
  if(done)
    return()
  endif()
  set_property(TARGET "${target}" PROPERTY _LINKORDER_LAUNCHED TRUE)
  foreach(language IN ITEMS C CXX OBJC OBJCXX CUDA HIP Fortran)
    get_property(own TARGET "${target}" PROPERTY ${language}_LINKER_LAUNCHER)
    set_property(TARGET "${target}" PROPERTY ${language}_LINKER_LAUNCHER "${launcher}")
    if(NOT "${own}" STREQUAL "")
      set_property(TARGET "${target}" APPEND PROPERTY ${language}_LINKER_LAUNCHER "${own}")
    endif()
  endforeach()
  set_property(TARGET "${target}" APPEND PROPERTY LINK_DEPENDS "${launcher}" "${stamp}")
endfunction()

# Puts the words in ARGN before the target's compiles, and before a launcher that it has already.
function(_linkorder_launch_compiles target)
  foreach(language IN ITEMS C CXX)
    get_property(own TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER ${ARGN} ${own})
  endforeach()
endfunction()

# `cmake --install` builds nothing. So after an interrupted `linkorder build`, it has to refuse until
# a build has replaced the instrumented files. The temporary flags are a symbolic link, which dangles
# in just that case (see linkorder/build/flags.py). This must be the project's first install rule.
function(_linkorder_guard_install)
  if(NOT IS_SYMLINK "${CMAKE_BINARY_DIR}/.linkorder/stages/temporary-flags")
    return()
  endif()
  install(CODE [[
    set(_linkorder_flags "${CMAKE_CURRENT_LIST_DIR}/.linkorder/stages/temporary-flags")
    set(_linkorder_rebuilt "${CMAKE_CURRENT_LIST_DIR}/.linkorder/rebuilt")
    string(TOLOWER "${CMAKE_INSTALL_CONFIG_NAME}" _linkorder_config)
    if(IS_SYMLINK "${_linkorder_flags}" AND NOT EXISTS "${_linkorder_flags}"
        AND NOT EXISTS "${_linkorder_rebuilt}/config-${_linkorder_config}"
        AND NOT EXISTS "${_linkorder_rebuilt}/only-config")
      message(FATAL_ERROR "linkorder: an interrupted `linkorder build` may have left instrumented "
        "code here; build everything again before installing")
    endif()]] ALL_COMPONENTS)
endfunction()

# Tells the install rule above when the targets in ARGN have all been built with ordinary flags.
function(_linkorder_note_complete_build)
  set(flags "${CMAKE_BINARY_DIR}/.linkorder/stages/temporary-flags")
  set(folder "${CMAKE_BINARY_DIR}/.linkorder/rebuilt")
  if(EXISTS "${flags}")
    file(REMOVE_RECURSE "${folder}")
  elseif(IS_SYMLINK "${flags}" AND NOT TARGET linkorder-rebuilt)
    get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    set(note "${folder}/only-config")
    if(is_multi_config)
      set(note "${folder}/config-$<LOWER_CASE:$<CONFIG>>")
    endif()
    file(MAKE_DIRECTORY "${folder}")
    add_custom_command(OUTPUT "${note}" COMMAND "${CMAKE_COMMAND}" -E touch "${note}"
      COMMENT "" VERBATIM)
    add_custom_target(linkorder-rebuilt ALL DEPENDS "${note}")
    if(ARGC GREATER 0)
      add_dependencies(linkorder-rebuilt ${ARGN})
    endif()
  endif()
endfunction()

function(_linkorder_add_train_target name script)
  if(NOT TARGET "${name}")
    add_custom_target("${name}" COMMAND "${script}" USES_TERMINAL VERBATIM COMMENT "Training")
  endif()
  if(ARGC GREATER 2)
    add_dependencies("${name}" ${ARGN})
  endif()
endfunction()
