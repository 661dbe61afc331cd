# Compiler options. All are private to a target, so none leaks into a parent project.

include("${CMAKE_CURRENT_LIST_DIR}/FloatingPoint.cmake")

# Rewrites a list of GCC's options for clang-cl, which takes them only behind a prefix.
function(tilewright_spell_options variable)
  if(MSVC)
    set(options ${${variable}})
    list(TRANSFORM options REPLACE "^-fexceptions$" /EHs)
    list(TRANSFORM options REPLACE "^-fno-exceptions$" /EHs-)
    list(TRANSFORM options REPLACE "^-fno-rtti$" /GR-)
    list(TRANSFORM options REPLACE "^-(.+)" "/clang:-\\1")
    list(TRANSFORM options REPLACE ">:-" ">:/clang:-")  # In a generator expression.
    set(${variable} ${options} PARENT_SCOPE)
  endif()
endfunction()

function(tilewright_add_options target)
  set(options ${ARGN})
  tilewright_spell_options(options)
  target_compile_options(${target} PRIVATE ${options})
endfunction()

# The next two lists are set on source files and not on the target. CMake puts a file's options last
# on the command line, so they override whatever a parent project adds before or after ours.
# They must not depend on the configuration, which the Xcode generator refuses for a source file.

# Unwind tables let a crash reporter see through the library. 32-bit Arm has none by default.
set(TILEWRIGHT_RUNTIME_OPTIONS ${TILEWRIGHT_FLOAT_OPTIONS} -funwind-tables)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # At link time GCC could inline our code into a caller, and then fuse it as the caller allows.
  list(APPEND TILEWRIGHT_RUNTIME_OPTIONS -fno-lto)
endif()

# These are set on the targets, since a precompiled header has to agree with them.
set(TILEWRIGHT_SIZE_SAVING_OPTIONS -fno-rtti)

# Clang's tables for AArch64 would also describe each instruction of a function's epilogue. No fault
# and no exception arises there, and it makes the tables a quarter larger.
tilewright_architectures(architectures)
if(architectures STREQUAL "aarch64" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT WIN32)
  list(PREPEND TILEWRIGHT_RUNTIME_OPTIONS -fno-asynchronous-unwind-tables)
endif()

set(kernel_alignment "")
# GCC pads and duplicates enough code to take the AArch64 library past its size limit.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND "aarch64" IN_LIST architectures)
  list(APPEND TILEWRIGHT_RUNTIME_OPTIONS -fno-align-functions -fno-align-jumps -fno-align-loops
       -freorder-blocks-algorithm=simple -fno-shrink-wrap -fno-partial-inlining -fno-thread-jumps)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND "x86_64" IN_LIST architectures)
  # Only the kernels' busiest loops gain from alignment. GCC would also pad other code, and data.
  set(kernel_alignment -falign-loops)
  list(APPEND TILEWRIGHT_SIZE_SAVING_OPTIONS -fno-align-functions -fno-align-jumps -fno-align-loops
       --param=align-threshold=10 -malign-data=abi)
  # A function that is split into hot and cold parts needs two unwind records.
  list(APPEND TILEWRIGHT_SIZE_SAVING_OPTIONS -fno-reorder-blocks-and-partition)
endif()

# On Windows GCC aligns the stack to 16 bytes, and yet spills wider vectors with instructions that
# fault unless they are aligned (GCC bug 54412). This has the assembler emit the unaligned form of
# every such instruction, which is as fast. It needs binutils 2.38.
if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND TILEWRIGHT_RUNTIME_OPTIONS -Wa,-muse-unaligned-vector-move)
endif()

# Kernels call nothing that can throw.
set(TILEWRIGHT_KERNEL_OPTIONS ${TILEWRIGHT_RUNTIME_OPTIONS} ${kernel_alignment} -fno-exceptions)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 warns about the deliberately undefined vectors in its own AVX-512 header.
  list(APPEND TILEWRIGHT_KERNEL_OPTIONS -Wno-maybe-uninitialized -Wno-uninitialized)
  # These passes copy long runs of vector code to save a well-predicted branch.
  list(APPEND TILEWRIGHT_KERNEL_OPTIONS -fno-shrink-wrap -fno-partial-inlining -fno-thread-jumps)
endif()

# For kernels whose speed does not matter.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(TILEWRIGHT_REFERENCE_OPTIONS -Os)
else()
  set(TILEWRIGHT_REFERENCE_OPTIONS -Oz)
endif()
tilewright_spell_options(TILEWRIGHT_REFERENCE_OPTIONS)

# The runtime throws nothing itself, but must clean up when a caller's callback does. WebAssembly
# is left to its toolchain, since WASI has no exceptions.
if(NOT "wasm32" IN_LIST architectures)
  list(APPEND TILEWRIGHT_RUNTIME_OPTIONS -fexceptions)
endif()
tilewright_spell_options(TILEWRIGHT_RUNTIME_OPTIONS)
tilewright_spell_options(TILEWRIGHT_KERNEL_OPTIONS)

# For all of the project's code: the library, the tests and the benchmarks.
function(tilewright_set_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  tilewright_add_options(${target}
    # The level at which the kernels are tuned and checked for spills.
    $<$<NOT:$<CONFIG:Debug>>:-O2>
    ${TILEWRIGHT_FLOAT_OPTIONS}
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
    $<$<BOOL:${TILEWRIGHT_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # It fires on any function that takes a temporary and returns a reference, related or not.
    target_compile_options(${target} PRIVATE -Wno-dangling-reference)
  endif()
  tilewright_keep_float_mode_on_load(${target})
endfunction()

function(tilewright_set_library_options target)
  tilewright_set_options(${target})
  target_include_directories(${target} PRIVATE ${TILEWRIGHT_PRIVATE_INCLUDES})
  target_compile_definitions(${target} PRIVATE ${TILEWRIGHT_DEFINITIONS})
  # With a section for each function, the linker drops the operators that a program never calls.
  tilewright_add_options(${target} -ffunction-sections -fdata-sections
    ${TILEWRIGHT_SIZE_SAVING_OPTIONS})
  if(WIN32 AND NOT MINGW)
    target_compile_definitions(${target} PRIVATE _CRT_SECURE_NO_WARNINGS)  # About getenv.
  endif()
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
endfunction()

# For a shared library, which also drops whatever the C API never reaches.
function(tilewright_export_only_the_api target)
  if(APPLE)
    # Hides every C++ name. Exporting tw_* instead would warn of each kernel, as those are hidden.
    target_link_options(${target} PRIVATE "LINKER:-dead_strip,-unexported_symbol,__Z*")
  elseif(WIN32)
    # The stand-ins of a tailored build are inline functions, which GCC would otherwise not export.
    set_target_properties(${target} PROPERTIES
      DEFINE_SYMBOL TW_BUILDING_DLL VISIBILITY_INLINES_HIDDEN OFF)
    target_compile_definitions(${target} INTERFACE TW_DLL)
    if(MINGW)  # Microsoft's linker does so by default.
      target_link_options(${target} PRIVATE LINKER:--gc-sections)
    endif()
  else()
    set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
    # LINKER: would split the path at a comma.
    target_link_options(${target} PRIVATE
      LINKER:--gc-sections "SHELL:-Xlinker \"--version-script=${exports}\"")
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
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
    if(ANDROID)
      # Phones with 16 KB pages cannot load a library aligned to 4 KB, the default before NDK r28.
      target_link_options(${target} PRIVATE
        LINKER:-z,max-page-size=16384 LINKER:-z,common-page-size=16384)
    endif()
  else()
    # CMake adds the runtime by itself only in a project that enables C++.
    foreach(library IN LISTS TILEWRIGHT_CXX_RUNTIME)
      target_link_libraries(${target} INTERFACE "$<$<LINK_LANGUAGE:C>:${library}>")
    endforeach()
  endif()
endfunction()
