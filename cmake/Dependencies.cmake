# Finds the optional libraries. Nothing is ever downloaded.

# Looks for `name` as TILEWRIGHT_USE_<NAME> asks: first a parent project's target, then an installed
# library. Appends what to link to TILEWRIGHT_DEPENDENCIES, and TW_USE_<NAME>=0 or 1 to
# TILEWRIGHT_DEFINITIONS.
function(tilewright_find_dependency name)
  string(TOUPPER ${name} NAME)
  string(TOUPPER "${TILEWRIGHT_USE_${NAME}}" wanted)
  set(target "")
  if(wanted AND TARGET ${name})
    set(target ${name})
  elseif(wanted AND TARGET ${name}::${name})
    set(target ${name}::${name})
  elseif(wanted)
    # Not find_package: Debian's config file for cpuinfo is a fatal error, and pthreadpool has none.
    find_path(TILEWRIGHT_${NAME}_INCLUDE_DIR ${name}.h)
    find_library(TILEWRIGHT_${NAME}_LIBRARY ${name})
    if(TILEWRIGHT_${NAME}_INCLUDE_DIR AND TILEWRIGHT_${NAME}_LIBRARY)
      find_package(Threads REQUIRED)
      set(target tilewright::${name})
      add_library(${target} UNKNOWN IMPORTED)
      set_target_properties(${target} PROPERTIES
        IMPORTED_LOCATION "${TILEWRIGHT_${NAME}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${TILEWRIGHT_${NAME}_INCLUDE_DIR}"
        INTERFACE_LINK_LIBRARIES Threads::Threads)
    elseif(wanted STREQUAL "AUTO")
      message(STATUS "Tilewright: building without ${name}, which was not found")
    else()
      message(FATAL_ERROR "Tilewright: ${name} was not found. Install it (lib${name}-dev on Debian "
                          "and Ubuntu), or set TILEWRIGHT_USE_${NAME} to OFF.")
    endif()
  endif()

  set(TILEWRIGHT_DEPENDENCIES ${TILEWRIGHT_DEPENDENCIES} ${target} PARENT_SCOPE)
  set(TILEWRIGHT_DEFINITIONS ${TILEWRIGHT_DEFINITIONS} "TW_USE_${NAME}=$<BOOL:${target}>"
      PARENT_SCOPE)
endfunction()
