# The `windows` target of scripts/test: MinGW-w64 under Wine, and Clang with MSVC's conventions.
# With --all it tests a DLL of one operator. When it is named, it also runs the whole suite.
# shellcheck shell=bash

MINGW=x86_64-w64-mingw32
WINE=/usr/lib/wine/wine64
DLL_BUILD=build/windows-dll

set_up_windows() {
  need_clang
  need cmake ninja=ninja-build "$MINGW-g++-posix=g++-mingw-w64-x86-64-posix" \
    /usr/src/googletest=googletest /usr/include/xxhash.h=libxxhash-dev "llvm-lib$LLVM=llvm$LLVM"
  [[ $HOST_ARCH != x86_64 ]] || need $WINE=wine64
}

need_x86_for_wine() { [[ $HOST_ARCH == x86_64 ]] || skip_step "Wine needs an x86-64 machine."; }

# Wine stores file names in the locale's encoding. The overrides keep it from looking for .NET and
# a browser engine, and from adding to the user's menus.
under_wine() {
  LC_ALL=C.UTF-8 WINEPREFIX=$ROOT/build/wine WINEDEBUG=-all \
    WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' $WINE "$@" | tr -d '\r'
}

build_dll() {
  cmake_build "${DLL_BUILD#build/}" all -S test/system -G Ninja \
    --toolchain "$ROOT/cmake/toolchains/mingw.cmake" -DCMAKE_BUILD_TYPE=Release \
    -DTILEWRIGHT_WERROR=ON "$(precompiled_unless_named windows)"
  "$MINGW-objdump" -p $DLL_BUILD/libtilewright.dll |
    awk '/^$/ { names = 0 } names { print $NF } /^\[Ordinal\/Name/ { names = 1 }' | is_the_c_api
  find $DLL_BUILD -name consumer.c.obj -exec "$MINGW-nm" {} + | grep __imp_tw_version
  # See cmake/TargetOptions.cmake.
  if "$MINGW-objdump" -d $DLL_BUILD/libtilewright.dll | grep -E 'vmov(ap[sd]|dqa).*%[yz]mm'; then
    die "these instructions fault on a stack that is aligned to 16 bytes"
  fi
}

run_dll() {
  need_x86_for_wine
  under_wine $DLL_BUILD/consumer_c.exe | grep -x matmul=15
  under_wine $DLL_BUILD/consumer_cxx.exe | grep -x matmul=15
  under_wine $DLL_BUILD/system_test.exe --gtest_brief=1
  # Wine takes the sizes of the caches from Linux.
  under_wine $DLL_BUILD/print_cpu.exe |
    grep " $(sed 's/K$//' /sys/devices/system/cpu/cpu0/cache/index0/size)/[1-9]"
}

run_suite_under_wine() {
  cmake_build windows tilewright_test --preset windows
  need_x86_for_wine
  under_wine build/windows/test/tilewright_test.exe --gtest_brief=1
}

# Sets CLANG_CL, and CLANG_CL_FLAGS to what lets MinGW's headers stand in for Visual Studio's.
prepare_clang_cl() {
  local standard
  standard=$("$MINGW-g++-posix" -print-file-name=include/c++)
  CLANG_CL=$ROOT/build/clang-cl/clang-cl # Clang takes its conventions from its name.
  CLANG_CL_FLAGS=(--target=x86_64-pc-windows-msvc -fgnuc-version=12 -D__STRICT_ANSI__ -D_UCRT
    "-imsvc$standard" "-imsvc$standard/$MINGW" "-imsvc/usr/$MINGW/include")
  mkdir -p "${CLANG_CL%/*}"
  ln -sf "$(command -v "$TILEWRIGHT_CLANG")" "$CLANG_CL"
}

check_headers_with_clang_cl() {
  local check header headers=()
  prepare_clang_cl
  check=("$CLANG_CL" /Zs /W4 /WX -Wno-missing-field-initializers -Iinclude -DTW_DLL)
  for header in include/tilewright/*.h include/tilewright/*/*.h; do headers+=("/FI$header"); done
  # The C headers need no library, so they are read with none of GCC's macros.
  "${check[@]}" --target=x86_64-pc-windows-msvc /clang:-ffreestanding -I. "${headers[@]}" \
    /std:c11 /TC -- /dev/null
  "${check[@]}" "${CLANG_CL_FLAGS[@]}" /FIwindows.h test/cmake/consumer/consumer.c
  "${check[@]}" "${CLANG_CL_FLAGS[@]}" /std:c++20 /EHsc -I. /FItest/system/after_windows_h.h \
    "${headers[@]}" test/cmake/consumer/consumer.cc
}

# compile_with_clang_cl OPERATORS: linking would need Visual Studio's libraries.
compile_with_clang_cl() {
  prepare_clang_cl
  cmake_build clang-cl tilewright -G Ninja -DCMAKE_SYSTEM_NAME=Windows \
    "-DCMAKE_CXX_COMPILER=$CLANG_CL" "-DCMAKE_CXX_FLAGS=${CLANG_CL_FLAGS[*]}" \
    "-DCMAKE_AR=$(command -v "llvm-lib$LLVM")" -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=/Od -DTILEWRIGHT_USE_CPUINFO=OFF \
    -DTILEWRIGHT_USE_PTHREADPOOL=OFF -DTILEWRIGHT_WERROR=ON "-DTILEWRIGHT_OPERATORS=$1"
  [[ $1 != all ]] || expect_every_isa clang-cl
}

test_windows() {
  step "windows: build a DLL" build_dll
  if passed "windows: build a DLL"; then step "windows: the DLL, under Wine" run_dll; fi
  step "windows: the headers, with MSVC's conventions" check_headers_with_clang_cl
  if was_named windows; then
    step "windows: compile with clang-cl" compile_with_clang_cl all
    step "windows: every test, under Wine" run_suite_under_wine
  else
    step "windows: compile with clang-cl" compile_with_clang_cl spmm_f32
  fi
}
