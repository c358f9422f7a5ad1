cmake_minimum_required(VERSION 3.24)
project(warpsight VERSION 0.1.0 DESCRIPTION "A debugger for CUDA programs that are already running" LANGUAGES CXX)

option(WARPSIGHT_TESTS "Build the unit tests and the stand-in driver" OFF)
option(WARPSIGHT_GPU_PROGRAMS "Build the CUDA examples and test programs (needs nvcc)" OFF)
option(WARPSIGHT_STATIC "Link everything but libc statically, so that the result runs anywhere" OFF)
option(WARPSIGHT_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "warpsight needs Linux on x86-64: the agent's dlsym wrapper is written for it")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=>")

# The build folder is laid out like an installation, because the command and the agent find each other by relative path.
set(WARPSIGHT_AGENT_DIR lib/warpsight)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
add_subdirectory(src)
include(cmake/package.cmake)

if(WARPSIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WARPSIGHT_GPU_PROGRAMS)
  include(cmake/gpu_programs.cmake)
endif()
