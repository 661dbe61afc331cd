set(TILEWRIGHT_GOOGLETEST_SOURCE "" CACHE PATH
    "GoogleTest's sources, for a target that has no installed copy")
if(TILEWRIGHT_GOOGLETEST_SOURCE)
  include(support/googletest.cmake)
else()
  find_package(GTest REQUIRED)
endif()

# The tests take far longer to compile than to run, so they are compiled once for both programs
# below, lightly optimized and with GoogleTest's headers precompiled.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
list(FILTER test_sources EXCLUDE REGEX "/(support/preload|cmake/consumer)/[^/]*$")
add_library(tilewright_test_objects OBJECT ${test_sources})
tilewright_set_options(tilewright_test_objects)
target_compile_options(tilewright_test_objects PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_precompile_headers(tilewright_test_objects PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(tilewright_test_objects PUBLIC tilewright_registry GTest::gmock)

# From the spec and not from the build, so that an instruction set that was left out is missed.
set(isas_with_kernels "")
foreach(isa IN LISTS TILEWRIGHT_KNOWN_ISAS)
  if(TILEWRIGHT_${isa}_SOURCES OR TILEWRIGHT_${isa}_CANDIDATE_SOURCES)
    list(APPEND isas_with_kernels ${isa})
  endif()
endforeach()
list(JOIN isas_with_kernels "," isas_with_kernels)
set_property(SOURCE support/main.cc PROPERTY
  COMPILE_DEFINITIONS "TW_ISAS_WITH_KERNELS=\"${isas_with_kernels}\"")

add_executable(tilewright_test)
target_link_libraries(tilewright_test PRIVATE tilewright_test_objects)
add_test(NAME tilewright_test COMMAND tilewright_test --gtest_brief=1)

# The rest is built on request, for the emulated targets of scripts/test.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The same tests with the AVX-VNNI kernels in AVX-512's encoding. The linker takes these objects
# first, and so never looks for the libraries' own.
set(avxvnni_sources ${TILEWRIGHT_avxvnni_SOURCES} ${TILEWRIGHT_avxvnni_CANDIDATE_SOURCES})
list(TRANSFORM avxvnni_sources PREPEND "${TILEWRIGHT_GEN_DIR}/")
add_executable(tilewright_avx512_test EXCLUDE_FROM_ALL ${avxvnni_sources})
tilewright_set_options(tilewright_avx512_test)
target_compile_options(tilewright_avx512_test PRIVATE ${TILEWRIGHT_avx512vnni_FLAGS}
  -include "${CMAKE_CURRENT_SOURCE_DIR}/support/avxvnni_as_avx512.h")
target_link_libraries(tilewright_avx512_test PRIVATE tilewright_test_objects)

# One short test of the shipped library alone, cheap enough to build again without optimization.
add_executable(tilewright_baseline_test EXCLUDE_FROM_ALL runtime/cpu_baseline_test.cc)
tilewright_set_options(tilewright_baseline_test)
target_include_directories(tilewright_baseline_test PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tilewright_baseline_test PRIVATE tilewright GTest::gmock_main)

add_library(tilewright_fake_system MODULE EXCLUDE_FROM_ALL support/preload/fake_system.cc)
tilewright_set_options(tilewright_fake_system)
