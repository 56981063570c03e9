# shellcheck shell=bash
# Builds with clang's sanitizers, each in a folder of its own under build. JOBS limits the cores that are used.

jobs=${JOBS:-$(nproc)}
export ASAN_SYMBOLIZER_PATH=/usr/lib/llvm-19/bin/llvm-symbolizer

# address or thread, and the targets to build if not all.
build_sanitized() {
  install_build_tools
  install_packages clang-19 libclang-rt-19-dev llvm-19
  [[ -f build/$1/build.ninja ]] ||
    cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 -DSANITIZE="$1"
  ninja -C "build/$1" -j "$jobs" "${@:2}"
}
