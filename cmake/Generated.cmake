# Reads the generator's output: the committed gen/, or a folder made from the user's own spec.

cmake_path(ABSOLUTE_PATH TILEWRIGHT_GEN_DIR BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" NORMALIZE)
string(REGEX REPLACE "/$" "" TILEWRIGHT_GEN_DIR "${TILEWRIGHT_GEN_DIR}")
if(NOT EXISTS "${TILEWRIGHT_GEN_DIR}/sources.cmake")
  message(FATAL_ERROR "TILEWRIGHT_GEN_DIR: ${TILEWRIGHT_GEN_DIR} has no sources.cmake. Name the "
                      "folder that `tilewright generate --out` wrote.")
endif()
include("${TILEWRIGHT_GEN_DIR}/sources.cmake")

# Kernels of another version may compile, and yet read a layout that these packers do not write.
if(NOT "${TILEWRIGHT_GENERATOR_VERSION}" STREQUAL "${TILEWRIGHT_VERSION}")
  message(FATAL_ERROR "TILEWRIGHT_GEN_DIR: ${TILEWRIGHT_GEN_DIR} is from another version of "
                      "Tilewright. Generate it again with version ${TILEWRIGHT_VERSION}.")
endif()

set(TILEWRIGHT_PRIVATE_INCLUDES "${PROJECT_SOURCE_DIR}")
if(NOT TILEWRIGHT_GEN_DIR STREQUAL "${PROJECT_SOURCE_DIR}/gen")
  # The sources include "gen/...". Through a link the user's folder may have any name, and its
  # neighbours stay off the include path. It comes first, to hide the committed folder.
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/linked")
  file(CREATE_LINK "${TILEWRIGHT_GEN_DIR}" "${PROJECT_BINARY_DIR}/linked/gen" SYMBOLIC)
  list(PREPEND TILEWRIGHT_PRIVATE_INCLUDES "${PROJECT_BINARY_DIR}/linked")
endif()
