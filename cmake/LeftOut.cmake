# Keeps the whole API in a tailored library, so that a call to what was left out links, and gets a
# status.

# The stand-ins for the C functions that `source` defines. Such a definition starts a line with its
# attributes or its result type, and has a name that begins with tw_.
function(_tilewright_stand_ins_for source result)
  set(definition "\n([a-z][a-z0-9_ ]*\\*?)[ \n](tw_[a-z0-9_]+)\\(([^)]*)\\) {")
  file(READ "${source}" text)
  string(REGEX REPLACE "\\[\\[[^]]*]][ \n]" "" text "${text}")
  string(REGEX MATCHALL "${definition}" signatures "${text}")
  set(code "")
  foreach(signature IN LISTS signatures)
    string(REGEX REPLACE "${definition}" "  return LeftOut<\\1>(\"\\2\" TW_REASON);" body
           "${signature}")
    string(APPEND code "${signature}\n")
    if(signature MATCHES "\\*\\* op\\)")
      string(APPEND code "  if (op != nullptr) *op = nullptr;\n")
    endif()
    string(APPEND code "${body}\n}\n")
  endforeach()
  set(${result} "${code}" PARENT_SCOPE)
endfunction()

# Writes one source that takes the place of `sources` (relative to src/) and of the tables of
# `families`, and sets `result` to its path.
function(tilewright_write_stand_ins sources families result)
  file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}/include"
       "${PROJECT_SOURCE_DIR}/include/*.h")
  set(definitions "")
  foreach(family IN LISTS families)
    list(APPEND headers gen/${family}/tables.h)
    string(APPEND definitions
           "auto tw::${family}::Rules() -> decltype(Rules()) { return {}; }\n")
  endforeach()
  foreach(source IN LISTS sources)
    _tilewright_stand_ins_for("${PROJECT_SOURCE_DIR}/src/${source}" code)
    string(APPEND definitions "${code}")
  endforeach()
  list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"")
  list(JOIN headers "\n" includes)

  set(path "${PROJECT_BINARY_DIR}/left_out.cc")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/left_out.cc.in" "${path}" @ONLY)
  set(${result} "${path}" PARENT_SCOPE)
endfunction()
