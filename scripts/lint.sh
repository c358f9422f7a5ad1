#!/usr/bin/env bash
# lint.sh check|format: run by ./dev, inside the build environment.
set -euo pipefail

files() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

if [[ $1 == format ]]; then
  files '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format -i
  ruff check --quiet --fix-only .
  ruff format --quiet .
  exit
fi

files '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
ruff check .
ruff format --check .
mypy
files dev .ci/run '*.sh' | xargs -0 shellcheck --external-sources
scripts/extension.sh lint

# tidy ARGUMENT...: checks the files on standard input. clang must see the compiler's own C++ library and sysroot.
tidy() {
  xargs -0 -P "$(nproc)" -I {} clang-tidy --quiet --extra-arg=--sysroot="$("$CXX" -print-sysroot)" \
    --extra-arg=--gcc-install-dir="$(dirname "$("$CXX" -print-libgcc-file-name)")" {} "$@" 2>&1 |
    sed '/warnings\? generated/d'
}

cuda=$(dirname "$CUDACXX")/../targets/x86_64-linux
# clang's CUDA prelude includes a header of cuRAND, which nothing here uses. Device code has no std::array, a test
# program may die of an exception, and the debugger's tests name their types.
touch build/lint/curand_mtgp32_kernel.h
files '*.cu' | tidy --checks=-modernize-avoid-c-arrays,-bugprone-exception-escape,-modernize-use-auto -- \
  -isystem build/lint -I src -x cuda -std=c++17 --cuda-host-only --cuda-gpu-arch=sm_90 --cuda-path="$cuda" -nocudalib \
  -Wno-unknown-cuda-version -isystem "$cuda/include" -isystem "$cuda/include/cccl"
# Each folder is checked as the one file that it is compiled as, which spares parsing its headers again and again.
python -c 'import json, sys; print(*{one["file"] for one in json.load(sys.stdin) if one["file"][-3:] != ".cu"}, sep="\0", end="")' \
  <build/lint/compile_commands.json | tidy -p build/lint
echo "lint: clean"
