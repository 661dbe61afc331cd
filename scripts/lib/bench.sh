# The build step of scripts/bench and scripts/compare. Source it after setup.sh.
# shellcheck shell=bash

BENCH_BUILD=$ROOT/build/bench

# build_benchmark TARGET [CMAKE_OPTION]...: builds it, with progress on a terminal. All output goes
# to stderr, so that stdout holds only results.
build_benchmark() {
  local target=$1 output
  shift
  output=$(cmake -S "$ROOT" -B "$BENCH_BUILD" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DTILEWRIGHT_BUILD_BENCHMARKS=ON "$@" 2>&1) ||
    die "CMake failed:"$'\n'"$output"
  if [[ -t 2 ]]; then
    cmake --build "$BENCH_BUILD" --target "$target" >&2 || die "the build failed"
  else
    output=$(cmake --build "$BENCH_BUILD" --target "$target" 2>&1) ||
      die "the build failed:"$'\n'"$output"
  fi
}
