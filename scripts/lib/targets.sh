# The targets of scripts/test. For each, set_up_NAME installs what it needs and test_NAME runs its
# steps. The flags of the test program are explained in test/support/environment.cc.
# shellcheck shell=bash

# ---- Building

# cmake_build FOLDER TARGETS CMAKE_ARGUMENT...: configures build/FOLDER and builds in it.
cmake_build() {
  local folder=build/$1 goals
  read -ra goals <<<"$2"
  shift 2
  cmake -B "$folder" "$@"
  cmake --build "$folder" --parallel "$(getconf _NPROCESSORS_ONLN)" --target "${goals[@]}"
}

# Fails unless the objects of each instruction set export kernels and nothing else. The linker could
# otherwise keep, for all callers, the AVX-512 copy of an inline function. Likewise it could give a
# program the library's copy of a standard function that should throw. Such a copy aborts instead if
# its object was compiled without exceptions, and the object then never calls __cxa_throw.
check_symbols() {
  local units
  units=$(find gen -name '*.cc' -exec grep -l '^#if TW_HAVE_' {} + | sed 's|.*/||' |
    grep -vxE '(rules|registry)\.cc' | paste -sd '|')
  nm --extern-only "build/$1"/libtilewright*.a |
    awk -v unit="^($units)\\\\.o:$" '
      NF == 1 { object = $1; ++objects }
      NF == 2 && $2 == "__cxa_throw" { throws[objects] = 1 }
      NF != 3 { next }
      $3 ~ /^_ZSt[0-9]+__throw_/ { should_throw[objects] = object " " $3 }
      object !~ unit { next }
      $2 == "T" && $3 ~ /^_?tw_/ { ++kernels; next }
      { print "Not a kernel:", object, $3; ++others }
      END {
        for (i in should_throw) {
          if (!throws[i]) { print "Aborts for every caller:", should_throw[i]; ++others }
        }
        print kernels + 0, "kernels"
        exit others || !kernels
      }'
}

# precompiled_unless_named TARGET: a CMake option. Precompiled headers save much of the time of
# --all, but could hide a missing include.
precompiled_unless_named() {
  local value=ON
  if was_named "$1"; then value=OFF; fi
  echo "-DTILEWRIGHT_PRECOMPILE_HEADERS=$value"
}

build_and_check() {
  cmake_build "$@"
  check_symbols "$1"
}

build_host() {
  step "host: build" build_and_check host all --preset host -DTILEWRIGHT_BUILD_BENCHMARKS=ON \
    -DTILEWRIGHT_BUILD_COMPARE=ON -DTILEWRIGHT_BUILD_EXAMPLES=ON
}

# build_for_qemu PRESET CMAKE_ARGUMENT...
build_for_qemu() {
  step "$1: build" build_and_check "$1" \
    "tilewright_test tilewright_fake_system tilewright_android_detection" --preset "$@"
}

# The x86 targets share one build: the host's own if it is an x86, or else a cross build.
if [[ $HOST_ARCH == x86_64 ]]; then X86_PRESET=host; else X86_PRESET=x86_64; fi

set_up_x86() {
  if [[ $X86_PRESET == host ]]; then
    need_test_libraries
  else
    need_cross_build x86_64
    need_clang
  fi
}

build_x86() {
  if ran "$X86_PRESET: build"; then return; fi
  if [[ $X86_PRESET == host ]]; then
    build_for_qemu host
  else
    build_for_qemu x86_64 "-DCMAKE_CXX_COMPILER=$TILEWRIGHT_CLANG"
  fi
}

need_test_libraries() {
  need_build_tools gtest/gtest.h=libgtest-dev gmock/gmock.h=libgmock-dev "$@"
}

# ---- Running under QEMU

# on_cpu NAME ARCH CPU SYSTEM BUILD FLAG...: the suite, with its smaller sweeps.
on_cpu() { background_step "$1" qemu "$2" "$3" "$4" "build/$5" tilewright_test --reduced "${@:6}"; }

# detection_on_cpu: the same, with only the tests of detection and dispatch.
detection_on_cpu() { on_cpu "$@" '--gtest_filter=Cpu*'; }

# expect_cpuinfo_to_fail ARCH CPU BUILD PROGRAM FLAG...: runs with /proc and /sys hidden.
expect_cpuinfo_to_fail() {
  local output status=0
  output=$(qemu "$1" "$2" hidden "build/$3" "${@:4}" 2>&1) || status=$?
  echo "$output"
  grep -q 'Error in cpuinfo' <<<"$output" || die "cpuinfo did not fail, so nothing was tested"
  return "$status"
}

# run_unoptimized ARCH PRESET SYSTEM CPU...: at -O0 nothing is inlined, so that is where a helper
# compiled for one instruction set would leak into another's code. GCC builds it, whichever
# compiler the preset has.
run_unoptimized() {
  local arch=$1 preset=$2 system=$3 cpu
  shift 3
  build_and_check "$preset-O0" "tilewright_baseline_test tilewright_fake_system" \
    --preset "$preset" "-DCMAKE_CXX_COMPILER=$(triple_of "$arch")-g++" \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0
  for cpu in "$@"; do
    qemu "$arch" "$cpu" "$system" "build/$preset-O0" tilewright_baseline_test
    expect_cpuinfo_to_fail "$arch" "$cpu" "$preset-O0" tilewright_baseline_test
  done
}

# ---- The targets

set_up_host() {
  need_test_libraries "${BENCH_LIBRARIES[@]}" cc=gcc ccache git pkg-config \
    nlohmann/json.hpp=nlohmann-json3-dev
  need_python dev
}

check_audit() {
  local output
  if output=$(build/host/test/tilewright_idle_suite); then die "a suite that ran no kernel passed"; fi
  grep 'No test ran the scalar kernels' <<<"$output"
}

test_host() {
  build_host
  if passed "host: build"; then
    step "host: size" check_sizes "$HOST_ARCH" build/host
    step "host: the audit of instruction sets can fail" check_audit
    background_step "host: tests" build/host/test/tilewright_test --gtest_brief=1
    step "host: benchmarks' tests" ctest --test-dir build/host/bench --verbose --no-tests=error
  fi
  background_step "host: generator, CMake and example" "$VENV/bin/pytest" --quiet \
    -m "not cross_compilers and not long_builds"
}

set_up_builds() {
  set_up_host
  need_clang
}

test_builds() {
  background_step "builds: a parent's flags, and a user's spec" "$VENV/bin/pytest" --quiet \
    -m long_builds
}

set_up_aarch64() {
  need_cross_build aarch64
  need_clang
  need qemu-aarch64=qemu-user
}

# android_detects CPU SYSTEM DESCRIPTION: the description is what print_cpu.cc must print.
android_detects() {
  qemu aarch64 "$1" "$2" build/aarch64 tilewright_android_detection | diff - <(echo "$3")
}

check_android_detection() {
  local base=scalar,neon v82=scalar,neon,neonfp16,neondot
  android_detects cortex-a53 a53,a53 "$base in_order 32/128"
  android_detects cortex-a76 a55,a76 "$v82 mixed 64/256"
  android_detects cortex-a76 a55r0,m3 "$base mixed 32/256" # The Exynos 9810.
  android_detects max a510,x2 "$v82,neonfhm,neoni8mm mixed 64/1024"
  android_detects max c1nano,c1pro "$v82,neonfhm,neoni8mm mixed 32/512"
  android_detects max hidden "$v82,neonfhm,neoni8mm out_of_order 32/256"
}

test_aarch64() {
  local base=scalar,neon v82=scalar,neon,neonfp16,neondot
  local all=$v82,neonfhm,neoni8mm
  build_for_qemu aarch64 "-DCMAKE_CXX_COMPILER=$TILEWRIGHT_CLANG"
  passed "aarch64: build" || return 0
  step "aarch64: size" check_sizes aarch64 build/aarch64
  on_cpu "aarch64: Cortex-A53" aarch64 cortex-a53 a53,a53 aarch64 \
    --expect_isas=$base --test_isas=$base --expect_cores=in_order
  on_cpu "aarch64: Cortex-A76 with A55" aarch64 cortex-a76 a55,a76 aarch64 \
    --expect_isas=$v82 --test_isas=neonfp16,neondot --expect_cores=first_in_order
  on_cpu "aarch64: max, as Cortex-X2 with A510" aarch64 max a510,x2 aarch64 \
    --expect_isas=$all --test_isas=neonfhm,neoni8mm --expect_cores=first_in_order
  # Its Linux reports half-precision arithmetic, which the big cores lack.
  detection_on_cpu "aarch64: Exynos 9810" aarch64 cortex-a76 "a55r0,m3,Samsung EXYNOS9810" aarch64 \
    --expect_isas=$base --expect_cores=first_in_order
  background_step "aarch64: Android's detection, without cpuinfo" check_android_detection
  background_step "aarch64: max without cpuinfo" expect_cpuinfo_to_fail aarch64 max aarch64 \
    tilewright_test '--gtest_filter=Cpu*' --expect_isas=$all --expect_cores=out_of_order
  step "aarch64: Cortex-A53 at -O0" run_unoptimized aarch64 aarch64 a53,a53 cortex-a53
}

set_up_armv7() {
  need_cross_build armv7
  need qemu-arm=qemu-user
}

test_armv7() {
  build_for_qemu armv7
  passed "armv7: build" || return 0
  step "armv7: size" check_sizes armv7 build/armv7
  on_cpu "armv7: Cortex-A15" armv7 cortex-a15 a15,a15 armv7 \
    --expect_isas=scalar,neonv7 --test_isas=scalar,neonv7 --expect_cores=out_of_order
  # QEMU 7 runs half-precision arithmetic without reporting it. Beside Cortex-A15s nothing else
  # does, and beside Cortex-A55s detection infers it.
  on_cpu "armv7: max, assuming half precision" armv7 max a15,a15 armv7 \
    --expect_isas=scalar,neonv7 --assume_isas=neonv7fp16 --test_isas=neonv7fp16
  detection_on_cpu "armv7: max, as Cortex-A55" armv7 max a55,a55 armv7 \
    --expect_isas=scalar,neonv7,neonv7fp16 --expect_cores=in_order
  # NEON without fused multiply-add is not enough.
  background_step "armv7: Cortex-A9 without cpuinfo" expect_cpuinfo_to_fail armv7 cortex-a9 armv7 \
    tilewright_test '--gtest_filter=Cpu*' --expect_isas=scalar
}

set_up_x86_baseline() {
  set_up_x86
  need_gcc x86_64
  need qemu-x86_64=qemu-user
}

test_x86_baseline() {
  local sse=scalar,sse41 avx2=scalar,sse41,avx2 system=host
  # cpuinfo for x86 cannot read an Arm's /proc/cpuinfo.
  [[ $X86_PRESET == host ]] || system=hidden
  build_x86
  passed "$X86_PRESET: build" || return 0
  on_cpu "x86-baseline: qemu64" x86_64 qemu64 $system $X86_PRESET \
    --expect_isas=scalar --test_isas=scalar
  on_cpu "x86-baseline: Nehalem" x86_64 Nehalem $system $X86_PRESET \
    --expect_isas=$sse --test_isas=sse41
  # It has AVX without AVX2, and so takes the kernels that Nehalem has just run.
  detection_on_cpu "x86-baseline: Sandy Bridge" x86_64 SandyBridge,check=off $system $X86_PRESET \
    --expect_isas=$sse
  # CPUID still lists AVX2 when the operating system does not save its registers.
  detection_on_cpu "x86-baseline: Haswell without XSAVE" x86_64 Haswell,check=off,-xsave $system \
    $X86_PRESET --expect_isas=$sse
  if ! host_has avx2 fma f16c; then
    on_cpu "x86-baseline: Haswell" x86_64 Haswell,check=off $system $X86_PRESET \
      --expect_isas=$avx2 --test_isas=avx2 --bad_masked_loads
  fi
  step "x86-baseline: the first three at -O0" run_unoptimized x86_64 $X86_PRESET $system \
    qemu64 Nehalem SandyBridge,check=off
}

host_has() {
  local flag
  for flag in "$@"; do grep -qw "$flag" /proc/cpuinfo || return; done
}

host_has_avx512() { host_has avx512f avx512bw avx512dq avx512vl avx512_vnni; }

set_up_avx512() {
  set_up_x86
  host_has_avx512 || need_bochs
}

run_avx512() {
  local isas=avxvnni,avx512,avx512vnni
  # The host target's own run has covered the other two.
  if host_has_avx512 && ran "host: size"; then isas=avxvnni; fi
  local command=("$ROOT/build/$X86_PRESET/test/tilewright_avx512_test" --gtest_brief=1
    --gtest_color=no --assume_isas=avxvnni "--test_isas=$isas")
  echo "Note: AVX-VNNI kernels run in the AVX-512 encoding of their instructions, not their own."
  if host_has_avx512; then
    "${command[@]}"
  else
    # Bochs is very slow, so it leaves out the long tests that no instruction set affects.
    local long="*Cache*:CallerTest.*:*WorkerThreads*:Cases.APool*:*LargeLayers*:*FiltersOfAnySize*"
    run_in_bochs "${command[@]}" --reduced --bad_half_ties "--gtest_filter=-$long" \
      --expect_isas=scalar,sse41,avx2,avx512,avx512vnni
  fi
}

test_avx512() {
  local machine="Tiger Lake under Bochs"
  if host_has_avx512; then machine=natively; fi
  build_x86
  passed "$X86_PRESET: build" || return 0
  step "avx512: build" cmake --build "build/$X86_PRESET" --target tilewright_avx512_test
  passed "avx512: build" || return 0
  background_step "avx512: $machine" run_avx512
}

set_up_wasm() {
  need_clang
  need_wasi
  need node=nodejs /usr/src/googletest=googletest
}

test_wasm() {
  step "wasm: build" cmake_build wasm tilewright_test --preset wasm \
    "-DCMAKE_CXX_COMPILER=$TILEWRIGHT_CLANG"
  passed "wasm: build" || return 0
  step "wasm: size" check_sizes wasm build/wasm
  background_step "wasm: Node" node --no-warnings test/support/run_wasi.mjs \
    build/wasm/test/tilewright_test --gtest_brief=1 --reduced \
    --expect_isas=scalar,wasmsimd --test_isas=scalar,wasmsimd
}

set_up_sanitizers() {
  need_test_libraries
  need_clang
  need "$("$TILEWRIGHT_CLANG" -print-resource-dir)/lib/*/libclang_rt.asan*=libclang-rt$LLVM-dev"
}

test_sanitizers() {
  # These builds run on this machine alone, so kernels that it cannot execute would check nothing.
  local preset isas=all
  if [[ -e /proc/cpuinfo ]]; then
    host_has avx_vnni || isas+=,-avxvnni
    host_has avx512f || isas+=,-avx512,-avx512vnni
  fi
  for preset in asan tsan; do
    step "$preset: build" cmake_build $preset tilewright_test --preset $preset \
      "-DCMAKE_CXX_COMPILER=$TILEWRIGHT_CLANG" "-DTILEWRIGHT_ISAS=$isas"
  done
  if passed "asan: build"; then
    background_step "asan: every test, with UBSan" build/asan/test/tilewright_test --gtest_brief=1
    step "asan: build the fuzzer" cmake --build build/asan --target tilewright_fuzz
  fi
  if passed "asan: build the fuzzer"; then
    background_step "asan: a short run of the fuzzer" build/asan/test/tilewright_fuzz -seed=1 \
      -runs=2000 -max_len=256 -len_control=0 -artifact_prefix=build/logs/
  fi
  # An installed pthreadpool is not instrumented, so its synchronization would look like races.
  if passed "tsan: build"; then
    background_step "tsan: threaded tests" build/tsan/test/tilewright_test --gtest_brief=1 \
      --reduced --cases=2 '--gtest_filter=*Thread*-*Pool*'
  fi
}
