# The `emscripten` target of scripts/test. With --all it builds one operator and runs the programs
# that use it. When it is named, it also runs the whole suite.
# shellcheck shell=bash

# shellcheck source=scripts/lib/wheels.sh
source "$ROOT/scripts/lib/wheels.sh"

EMSCRIPTEN_VERSION=4.0.9
EMSCRIPTEN_PREFIX=$CACHE/emscripten-$EMSCRIPTEN_VERSION

set_up_emscripten() { need cmake ninja=ninja-build /usr/src/googletest=googletest; }

# Puts Emscripten and its Node on this step's path.
use_emscripten() {
  [[ -x $EMSCRIPTEN_PREFIX/bin/emcc ]] ||
    conda_install "$EMSCRIPTEN_PREFIX" "emscripten=$EMSCRIPTEN_VERSION" ||
    skip_step "Emscripten needs micromamba, mamba or conda, and conda-forge."
  PATH=$EMSCRIPTEN_PREFIX/bin:$PATH
  # The package's Binaryen is too old for a link at -O2. It has only the C library with assertions
  # ready, and building another takes minutes.
  export LDFLAGS="-O1 -sASSERTIONS"
}

run_web_example() {
  use_emscripten
  emcmake cmake -S examples/web -B build/web -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DTILEWRIGHT_WERROR=ON "$(precompiled_unless_named emscripten)"
  cmake --build build/web
  node build/web/main.mjs | grep -x '410 520 0 from .*_wasmsimd.*'
  emcc -sDEFAULT_TO_CXX -Iinclude test/cmake/consumer/consumer.c \
    build/web/tilewright/libtilewright.a -o build/web/consumer.js
  node build/web/consumer.js | grep -x matmul=15
}

run_suite_with_emscripten() {
  use_emscripten
  emcmake cmake --preset emscripten
  cmake --build build/emscripten --target tilewright_test
  node build/emscripten/test/tilewright_test.js --gtest_brief=1 --reduced \
    --expect_isas=scalar,wasmsimd --test_isas=scalar,wasmsimd
}

test_emscripten() {
  step "emscripten: the example, under Node" run_web_example
  if was_named emscripten; then
    step "emscripten: every test, under Node" run_suite_with_emscripten
  fi
}
