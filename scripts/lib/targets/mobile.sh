# The `mobile` target of scripts/test: builds for Android, iOS and macOS without their SDKs.
# shellcheck shell=bash

set_up_mobile() {
  need_clang
  need_build_tools "llvm-lipo$LLVM=llvm$LLVM" "ld64.lld$LLVM=lld$LLVM"
  need_python sdk-headers
}

# compile_for NAME TRIPLE CMAKE_ARGUMENT...
compile_for() {
  local zig
  zig=$("$VENV/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')
  cmake_build "$1" tilewright -G Ninja --toolchain "$ROOT/test/cmake/stand_in_sdk.cmake" \
    "-DCMAKE_CXX_COMPILER=$TILEWRIGHT_CLANG" "-DCMAKE_CXX_COMPILER_TARGET=$2" "-DZIG_DIR=$zig" \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 -DTILEWRIGHT_WERROR=ON \
    "$(precompiled_unless_named mobile)" "${@:3}"
  expect_every_isa "$1"
}

# link_for_apple NAME TRIPLE ARCHITECTURES CMAKE_ARGUMENT...: a shared library, with LLVM's linker.
# Any warning is an error, and so is a symbol that the system lacks or an export beside the C API.
link_for_apple() {
  local architecture
  compile_for "$1" "$2" "-DCMAKE_OSX_ARCHITECTURES=$3" -DBUILD_SHARED_LIBS=ON \
    -DTILEWRIGHT_USE_CPUINFO=OFF -DTILEWRIGHT_USE_PTHREADPOOL=OFF "${@:4}"
  for architecture in ${3//;/ }; do
    "llvm-nm$LLVM" "--arch=$architecture" --defined-only --extern-only --format=just-symbols \
      "build/$1/libtilewright.dylib" | sed -n 's/^_//p' | is_the_c_api
  done
}

test_mobile() {
  # The first two builds compile every source for each system. The others check their own flags and
  # detection, so they take only operators that between them have kernels for every instruction set.
  local some_operators=-DTILEWRIGHT_OPERATORS=spmm_f16,dynamic_matmul
  step "mobile: compile for Android armeabi-v7a" compile_for android-armv7 \
    armv7a-linux-androideabi24
  step "mobile: compile and link for iOS" link_for_apple ios arm64-apple-ios13 arm64
  # These run beside the `python` target, which mostly waits for pip.
  background_step "mobile: compile for Android arm64-v8a" compile_for android-arm64 \
    aarch64-linux-android24 $some_operators
  background_step "mobile: compile and link for macOS, universal" link_for_apple macos \
    arm64-apple-macos11 "arm64;x86_64" $some_operators
}
