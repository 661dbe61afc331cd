# The stripped files that scripts/size measures, linked from the static library's own objects.

add_link_options(-s LINKER:--gc-sections)
set(CMAKE_SKIP_BUILD_RPATH ON)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "wasm32")
  # WASI has no shared libraries, so this is a module that exports the API.
  add_executable(tilewright_size_library $<TARGET_OBJECTS:tilewright>)
  target_link_options(tilewright_size_library PRIVATE -mexec-model=reactor LINKER:--export-dynamic)
else()
  add_library(tilewright_size_library MODULE $<TARGET_OBJECTS:tilewright>)
  tilewright_export_only_the_api(tilewright_size_library)
  # Arm's linkers pad a file to pages of 64 KB, which would hide as much of a program's growth.
  add_link_options(LINKER:-z,max-page-size=4096)
endif()
target_link_libraries(tilewright_size_library PRIVATE ${TILEWRIGHT_DEPENDENCIES})
set_target_properties(tilewright_size_library PROPERTIES PREFIX "" SUFFIX "" LINKER_LANGUAGE CXX)
add_custom_target(tilewright_size)
add_dependencies(tilewright_size tilewright_size_library)

function(add_program name)
  add_executable(${name} program.cc)
  tilewright_set_options(${name})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE tilewright)
  add_dependencies(tilewright_size ${name})
endfunction()

add_program(tilewright_size_empty)
add_program(tilewright_size_sparse_f32 TW_CREATE=tw_spmm_create_sparse_f32)
add_program(tilewright_size_any_spmm TW_CREATE=tw_spmm_create)
