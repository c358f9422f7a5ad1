# The toolchain file of `./dev arm`. WARPSIGHT_ARM_LIBRARIES is an environment of conda-forge's Arm packages.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER $ENV{WARPSIGHT_ARM_TOOLS}/bin/aarch64-conda-linux-gnu-g++)
list(PREPEND CMAKE_PREFIX_PATH $ENV{WARPSIGHT_ARM_LIBRARIES})
# The cross compiler's own libiberty is for the machine that it runs on.
file(GLOB_RECURSE IBERTY_LIBRARY $ENV{WARPSIGHT_ARM_LIBRARIES}/lib/libiberty.a)
