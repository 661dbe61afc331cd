# Measures what the library adds to a product, for scripts/size and scripts/test.
# shellcheck shell=bash

LIBRARY_LIMIT_KB=800
SPARSE_F32_LIMIT_KB=100

# measure_sizes FOLDER: for a build in FOLDER, prints the size of the stripped library, and then
# what a program gains from sparse f32 SpMM alone and from SpMM of any type. In KB of 1000 bytes.
measure_sizes() {
  local files=$1/test/size/tilewright_size empty output
  output=$(cmake --build "$1" --target tilewright_size 2>&1) || die "$output"
  empty=$(wc -c <"${files}_empty")
  echo $((($(wc -c <"${files}_library") + 999) / 1000)) \
    $((($(wc -c <"${files}_sparse_f32") - empty + 999) / 1000)) \
    $((($(wc -c <"${files}_any_spmm") - empty + 999) / 1000))
}

# within_limits LIBRARY_KB SPARSE_F32_KB
within_limits() { (($1 <= LIBRARY_LIMIT_KB && $2 <= SPARSE_F32_LIMIT_KB)); }

# check_sizes FOLDER
check_sizes() {
  local sizes library sparse_f32
  sizes=$(measure_sizes "$1")
  read -r library sparse_f32 _ <<<"$sizes"
  echo "Note: the library is $library KB of $LIBRARY_LIMIT_KB, and sparse f32 SpMM adds" \
    "$sparse_f32 KB of $SPARSE_F32_LIMIT_KB."
  within_limits "$library" "$sparse_f32"
}
