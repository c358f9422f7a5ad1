set(ZLIB_USE_STATIC_LIBS ${WARPSIGHT_STATIC})
find_package(ZLIB REQUIRED)
find_package(CLI11 2.4 REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)
find_package(Threads REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)

if(WARPSIGHT_STATIC)
  find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
  add_link_options(-static-libstdc++ -static-libgcc)
else()
  find_library(ZSTD_LIBRARY zstd REQUIRED)
endif()
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
add_library(zstd::zstd UNKNOWN IMPORTED)
set_target_properties(zstd::zstd PROPERTIES IMPORTED_LOCATION ${ZSTD_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ZSTD_INCLUDE_DIR})

find_library(IBERTY_LIBRARY libiberty.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

# cudadebugger.h and cudacoredump.h are NVIDIA's, and are never part of this repository.
find_path(CUDA_DEBUGGER_INCLUDE_DIR cudacoredump.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES extras/Debugger/include REQUIRED)
add_library(cuda_debugger_headers INTERFACE)
target_include_directories(cuda_debugger_headers SYSTEM INTERFACE ${CUDA_DEBUGGER_INCLUDE_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/toml.cmake)
