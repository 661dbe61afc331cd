# The examples see only the public headers, as any program does.
if(NOT TILEWRIGHT_DEPENDENCIES MATCHES pthreadpool)
  message(FATAL_ERROR "Tilewright's examples need pthreadpool: install it (libpthreadpool-dev on "
                      "Debian and Ubuntu), or set TILEWRIGHT_BUILD_EXAMPLES to OFF.")
endif()

add_executable(mobilenet mobilenet/main.cc mobilenet/network.cc mobilenet/stripes.cc
  mobilenet/tensors.cc)
tilewright_set_options(mobilenet)
target_link_libraries(mobilenet PRIVATE tilewright::tilewright ${TILEWRIGHT_DEPENDENCIES})
