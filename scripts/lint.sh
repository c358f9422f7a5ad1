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

# clang must see the compiler's own C++ library and sysroot, not this machine's.
toolchain=(--extra-arg=--sysroot="$("$CXX" -print-sysroot)"
  --extra-arg=--gcc-install-dir="$(dirname "$("$CXX" -print-libgcc-file-name)")")
files '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p build "${toolchain[@]}" 2> >(grep -v 'warnings\? generated' >&2)
files '*.cu' | xargs -0 -I {} -P "$(nproc)" clang-tidy --quiet "${toolchain[@]}" {} -- -x cuda -std=c++17 --cuda-host-only \
  --cuda-gpu-arch=sm_90 --cuda-path="$(dirname "$CUDACXX")/../targets/x86_64-linux" -nocudalib -Wno-unknown-cuda-version \
  -isystem "$(dirname "$CUDACXX")/../targets/x86_64-linux/include" -isystem "$(dirname "$CUDACXX")/../targets/x86_64-linux/include/cccl" 2> >(grep -v 'warnings\? generated' >&2)
echo "lint: clean"
