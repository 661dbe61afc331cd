# Compiler options. All are private to a target, so none leaks into a parent project.

# The folder above gen/ comes first, so that another TILEWRIGHT_GEN_DIR hides the committed one.
cmake_path(SET gen_parent NORMALIZE "${TILEWRIGHT_GEN_DIR}/..")
set(TILEWRIGHT_PRIVATE_INCLUDES "${gen_parent}" "${PROJECT_SOURCE_DIR}")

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
