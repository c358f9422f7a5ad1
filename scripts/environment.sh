# shellcheck shell=bash
# Makes and enters the build environment, without root. Sourced by ./dev.

cache=${WARPSIGHT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/warpsight}
toolchain=$cache/toolchain-$(grep -v '^#' scripts/toolchain.txt | sha256sum | cut -c1-10)
# cuda-gdb brings the Debugger API's headers, and is the oracle of some tests. It needs another CUDA than nvcc does.
debugger_version=13.2
debugger=$cache/cuda-gdb-$debugger_version

# What packages are made and checked with, and what their tests need.
python_tools=$cache/python-tools
make_python_tools() {
  make_environment "$python_tools" python=3.12 pip numpy ipykernel auditwheel patchelf rattler-build zsh pytest
}

package_manager() {
  PATH=$PATH:$cache/bin command -v micromamba mamba conda | head -n 1 | grep . && return
  echo "dev: installing micromamba in $cache/bin" >&2
  mkdir -p "$cache/bin"
  curl -fsSL -o "$cache/bin/micromamba.part" \
    https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64 ||
    die "micromamba could not be downloaded; install it, mamba or conda, and try again"
  chmod +x "$cache/bin/micromamba.part"
  mv "$cache/bin/micromamba.part" "$cache/bin/micromamba"
  echo "$cache/bin/micromamba"
}

make_environment() {
  local prefix=$1 manager
  shift
  [[ -e $prefix/.complete ]] && return
  manager=$(package_manager) || exit
  echo "dev: making $prefix (once)" >&2
  rm -rf "$prefix"
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  touch "$prefix/.complete"
}

has_environment() { [[ -e $toolchain/.complete ]]; }

# The environment is not activated, since that would put its paths into the binaries.
enter_environment() {
  local packages
  mapfile -t packages < <(grep -v '^#' scripts/toolchain.txt)
  make_environment "$toolchain" "${packages[@]}"
  make_environment "$debugger" "cuda-gdb=$debugger_version"
  export PATH=$toolchain/bin:$PATH:$debugger/bin
  export CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
  export CUDAHOSTCXX=$CXX CUDACXX=$toolchain/bin/nvcc
  unset CXXFLAGS CPPFLAGS LDFLAGS
}

# The cross compiler with qemu-user, and the Arm builds of the libraries. Header-only ones come from the toolchain.
enter_arm_environment() {
  export WARPSIGHT_ARM_TOOLS=${WARPSIGHT_ARM_TOOLS:-$cache/arm-tools}
  export WARPSIGHT_ARM_LIBRARIES=${WARPSIGHT_ARM_LIBRARIES:-$cache/arm-libraries}
  make_environment "$WARPSIGHT_ARM_TOOLS" gxx_linux-aarch64=14 sysroot_linux-aarch64=2.28 qemu-execve-aarch64
  make_environment "$WARPSIGHT_ARM_LIBRARIES" --platform linux-aarch64 libedit ncurses zlib zstd zstd-static openssl=3 \
    libopenssl-static elfutils gtest rapidcheck gcc_impl_linux-aarch64=14
}

# A folder with only the two headers, so that nothing else of that CUDA version is found by accident.
debugger_headers() {
  local folder=$debugger/debugger-headers
  mkdir -p "$folder"
  cp -pu "$debugger"/targets/x86_64-linux/include/cuda{debugger,coredump}.h "$folder"
  echo "$folder"
}

# conda-forge's gcc writes the environment's path into every binary. Its built-in link command does not.
specs_without_rpath() {
  "$1" -dumpspecs | sed -n '/^\*link_command:/,/^$/p' >"$1.no-rpath.specs"
  echo "$1.no-rpath.specs"
}
