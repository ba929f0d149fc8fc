# tilework_add_kernels(<name> SOURCE <file.py> [TARGETS <target>...]
#                      KERNEL <kernel> SIGNATURE <text> [SIGNATURE <text>]... [GRID <text>] [NAME <function>]
#                      [KERNEL ...]...)
#
# Compiles kernels ahead of time into the static library <name>, whose users include <name>.h.
function(tilework_add_kernels name)
  set(keyword "")
  set(source "")
  set(options "")
  math(EXPR last "${ARGC} - 1")
  # Words are taken one by one, since a list would lose the order, and would not split inside a signature's brackets.
  foreach(index RANGE 1 ${last})
    set(word "${ARGV${index}}")
    if(NOT keyword MATCHES "^(SOURCE|KERNEL|SIGNATURE|GRID|NAME)$"
       AND word MATCHES "^(SOURCE|TARGETS|KERNEL|SIGNATURE|GRID|NAME)$")
      set(keyword "${word}")
    elseif(keyword MATCHES "^TARGETS$")
      list(APPEND options "--target=${word}")
    elseif(keyword MATCHES "^SOURCE$")
      get_filename_component(source "${word}" ABSOLUTE)
      set(keyword "")
    elseif(keyword)
      string(TOLOWER "${keyword}" option)
      list(APPEND options "--${option}=${word}")
      set(keyword "")
    else()
      message(FATAL_ERROR "tilework_add_kernels(${name}): '${word}' follows no keyword")
    endif()
  endforeach()
  if(NOT source)
    message(FATAL_ERROR "tilework_add_kernels(${name}) needs a SOURCE")
  endif()

  set(stem "${CMAKE_CURRENT_BINARY_DIR}/tilework-${name}/${name}")
  add_custom_command(
    OUTPUT "${stem}.o" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}" "$<TARGET_FILE:Tilework::tileworkc>" "${source}"
            ${options} "--output=${stem}.o" "--depfile=${stem}.d"
    DEPENDS "${source}" Tilework::tileworkc
    DEPFILE "${stem}.d"
    COMMENT "Compiling the kernels of ${name}"
    VERBATIM)
  add_library(${name} STATIC "${stem}.o" "${stem}.h")
  if(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/tilework-${name}>")
  target_link_libraries(${name} INTERFACE stdc++ m pthread ${CMAKE_DL_LIBS})
endfunction()
