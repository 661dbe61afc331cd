# The extension module. scikit-build-core starts here, as pyproject.toml tells it to.
cmake_minimum_required(VERSION 3.21)
project(tilewright_python LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)
# scikit-build-core puts the build's site-packages on the prefix path.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${CMAKE_PREFIX_PATH}
  PATH_SUFFIXES tvm_ffi/include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)

# A wheel has to load on machines that have neither library.
set(TILEWRIGHT_USE_CPUINFO OFF CACHE STRING "Link the module to the installed cpuinfo")
set(TILEWRIGHT_USE_PTHREADPOOL OFF)
set(TILEWRIGHT_PRECOMPILE_HEADERS ON CACHE BOOL "pip always builds from clean")
set(BUILD_SHARED_LIBS OFF)
add_subdirectory(.. library EXCLUDE_FROM_ALL)

file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
tilewright_set_options(_native)
target_include_directories(_native PRIVATE ..)
target_include_directories(_native SYSTEM PRIVATE "${DLPACK_INCLUDE_DIR}")
target_link_libraries(_native PRIVATE tilewright::tilewright Python::NumPy Threads::Threads)
# Parsing nanobind's headers is most of the time that each file takes.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Keeps the C API private, in case the process holds another version of the library.
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
endif()

install(TARGETS _native LIBRARY DESTINATION tilewright)
# What the `tilewright` command reads. tilewright_tools/paths.py looks for it here.
install(DIRECTORY ../include ../templates DESTINATION tilewright_tools/installed)
install(DIRECTORY ../kernels.tuning DESTINATION tilewright_tools/installed OPTIONAL)
install(FILES ../kernels.yaml DESTINATION tilewright_tools/installed)
