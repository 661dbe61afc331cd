# A user's project. The tests copy it out of the checkout, and say in `use.cmake` how it gets
# Tilewright. It enables only the language of its one source.
cmake_minimum_required(VERSION 3.21)
project(consumer ${LANGUAGE})

include(use.cmake)

if(LANGUAGE STREQUAL "C")
  add_executable(consumer consumer.c)
else()
  add_executable(consumer consumer.cc)
  target_compile_features(consumer PRIVATE cxx_std_20)
endif()
target_link_libraries(consumer PRIVATE tilewright::tilewright)
