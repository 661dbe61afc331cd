cmake_minimum_required(VERSION 3.21)

file(STRINGS include/tilewright/version.h version REGEX "^#define TW_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version "." version)
project(tilewright VERSION ${version} LANGUAGES CXX)

option(TILEWRIGHT_BUILD_TESTS "Build tilewright_test (needs GoogleTest)" OFF)
option(TILEWRIGHT_BUILD_BENCHMARKS "Build tilewright_bench (needs Google Benchmark)" OFF)
option(TILEWRIGHT_BUILD_EXAMPLES "Build the programs in examples/" OFF)
option(TILEWRIGHT_WERROR "Treat compiler warnings as errors" OFF)
set(TILEWRIGHT_USE_CPUINFO AUTO CACHE STRING
    "Learn cache sizes and kinds of core from cpuinfo: ON, OFF or AUTO")
set(TILEWRIGHT_USE_PTHREADPOOL AUTO CACHE STRING "Run on a caller's pthreadpool: ON, OFF or AUTO")
set(TILEWRIGHT_GEN_DIR "${PROJECT_SOURCE_DIR}/gen" CACHE PATH
    "The output of `tilewright generate`, in a folder named gen")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Isas.cmake)
include(cmake/TargetOptions.cmake)

tilewright_find_dependency(cpuinfo)
tilewright_find_dependency(pthreadpool)
tilewright_configure_isas()

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/*.cc)
add_library(tilewright ${runtime_sources} ${TILEWRIGHT_SELECTED_SOURCES})
add_library(tilewright::tilewright ALIAS tilewright)
tilewright_set_library_options(tilewright)
target_include_directories(tilewright PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(tilewright PRIVATE ${TILEWRIGHT_DEPENDENCIES})

if(TILEWRIGHT_BUILD_TESTS OR TILEWRIGHT_BUILD_BENCHMARKS)
  if(BUILD_SHARED_LIBS)
    message(FATAL_ERROR "Tilewright's tests and benchmarks call hidden symbols, so they need "
                        "a static library: set BUILD_SHARED_LIBS to OFF.")
  endif()
  # Every variant, whether or not a rule selects it.
  add_library(tilewright_registry STATIC ${TILEWRIGHT_UNSELECTED_SOURCES})
  tilewright_set_library_options(tilewright_registry)
  target_link_libraries(tilewright_registry PUBLIC tilewright ${TILEWRIGHT_DEPENDENCIES})
  target_include_directories(tilewright_registry INTERFACE ${TILEWRIGHT_PRIVATE_INCLUDES})
  target_compile_definitions(tilewright_registry INTERFACE ${TILEWRIGHT_DEFINITIONS})
endif()

if(TILEWRIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
if(TILEWRIGHT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(TILEWRIGHT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
