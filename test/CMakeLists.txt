find_package(GTest REQUIRED)
find_package(Threads)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
add_executable(tilewright_test ${test_sources})
tilewright_set_options(tilewright_test)
target_link_libraries(tilewright_test PRIVATE
  tilewright_registry GTest::gmock $<TARGET_NAME_IF_EXISTS:Threads::Threads>)
# The tests are built once for every target, and take far longer to compile than to run.
target_compile_options(tilewright_test PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_precompile_headers(tilewright_test PRIVATE <gmock/gmock.h> <gtest/gtest.h>)

# From the spec and not from the build, so that an instruction set that was left out is missed.
set(isas_with_kernels "")
foreach(isa IN LISTS TILEWRIGHT_ISAS)
  if(TILEWRIGHT_${isa}_SOURCES OR TILEWRIGHT_${isa}_CANDIDATE_SOURCES)
    list(APPEND isas_with_kernels ${isa})
  endif()
endforeach()
list(JOIN isas_with_kernels "," isas_with_kernels)
set_property(SOURCE support/main.cc PROPERTY
  COMPILE_DEFINITIONS "TW_ISAS_WITH_KERNELS=\"${isas_with_kernels}\"")

add_test(NAME tilewright_test COMMAND tilewright_test --gtest_brief=1)
