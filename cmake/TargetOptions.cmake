# Compiler options. All are private to a target, so none leaks into a parent project.

include(CheckCXXSourceCompiles)

# No exception passes through the library, and the tables would be a twelfth of it. With -g,
# debuggers and profilers get the same facts from the debug information.
set(TILEWRIGHT_NO_UNWIND_TABLES -fno-asynchronous-unwind-tables -fno-unwind-tables)

set(TILEWRIGHT_KERNEL_OPTIONS ${TILEWRIGHT_NO_UNWIND_TABLES}
  # GCC 12 warns about the deliberately undefined vectors in its own AVX-512 header.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)

set(TILEWRIGHT_RUNTIME_OPTIONS ${TILEWRIGHT_NO_UNWIND_TABLES})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Checks and packers are mostly branches, which GCC pads and duplicates. Loops stay aligned.
  list(APPEND TILEWRIGHT_RUNTIME_OPTIONS
    -fno-align-functions -fno-align-jumps -freorder-blocks-algorithm=simple)
endif()

# For all of the project's code: the library, the tests and the benchmarks.
function(tilewright_set_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE
    # The level at which the kernels are tuned and checked for spills.
    $<$<NOT:$<CONFIG:Debug>>:-O2>
    # The numeric contract says where rounding happens, and GCC would fuse even intrinsics.
    -ffp-contract=off
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
    $<$<BOOL:${TILEWRIGHT_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # It fires on any function that takes a temporary and returns a reference, related or not.
    target_compile_options(${target} PRIVATE -Wno-dangling-reference)
  endif()
endfunction()

function(tilewright_set_library_options target)
  tilewright_set_options(${target})
  target_include_directories(${target} PRIVATE ${TILEWRIGHT_PRIVATE_INCLUDES})
  target_compile_definitions(${target} PRIVATE ${TILEWRIGHT_DEFINITIONS})
  # With a section for each function, the linker drops the operators that a program never calls.
  target_compile_options(${target} PRIVATE
    -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
endfunction()

# The tables of kernels are full of pointers, whose relocations take 24 bytes each unless they are
# packed. The loader must know the format, as glibc's does from 2.36.
function(_tilewright_pack_relocations target)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
  check_cxx_source_compiles([[
    #include <features.h>
    static_assert(__GLIBC_PREREQ(2, 36), "");
    int main() {}]] TILEWRIGHT_PACK_RELOCATIONS)
  if(TILEWRIGHT_PACK_RELOCATIONS)
    target_link_options(${target} PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endfunction()

# For a shared library, which also drops whatever the C API never reaches.
function(tilewright_export_only_the_api target)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-dead_strip,-exported_symbol,_tw_*")
  else()
    set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
    # LINKER: would split the path at a comma.
    target_link_options(${target} PRIVATE
      LINKER:--gc-sections "SHELL:-Xlinker \"--version-script=${exports}\"")
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
    _tilewright_pack_relocations(${target})
  endif()
endfunction()

# What a C compiler does not link by itself.
set(TILEWRIGHT_CXX_RUNTIME "${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES}")
list(FILTER TILEWRIGHT_CXX_RUNTIME INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")

function(tilewright_set_link_options target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    string(REGEX MATCH "^[0-9]+\\.[0-9]+" abi ${TILEWRIGHT_VERSION})
    set_target_properties(${target} PROPERTIES VERSION ${TILEWRIGHT_VERSION} SOVERSION ${abi})
    tilewright_export_only_the_api(${target})
  else()
    # CMake adds the runtime by itself only in a project that enables C++.
    foreach(library IN LISTS TILEWRIGHT_CXX_RUNTIME)
      target_link_libraries(${target} INTERFACE "$<$<LINK_LANGUAGE:C>:${library}>")
    endforeach()
  endif()
endfunction()
