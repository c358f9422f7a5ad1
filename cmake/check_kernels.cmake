# The kernels of --check, as a library that holds their PTX as text.
find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
set(NVCC_HOST_COMPILER $<IF:$<BOOL:${CMAKE_CROSSCOMPILING}>,$ENV{CUDAHOSTCXX},${CMAKE_CXX_COMPILER}> CACHE INTERNAL "")
set(kernels ${PROJECT_BINARY_DIR}/generated/check_kernels)
add_custom_command(OUTPUT ${kernels}.cpp ${kernels}.ptx
  DEPENDS agent/check/device/kernels.cu agent/check/device/jobs.h agent/protocol/tally.h ${CMAKE_CURRENT_LIST_DIR}/embed_ptx.cmake
  COMMAND ${NVCC} -ccbin ${NVCC_HOST_COMPILER} -std=c++17 --expt-relaxed-constexpr -ptx -arch=compute_75
          -I${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/agent/check/device/kernels.cu -o ${kernels}.ptx
  COMMAND ${CMAKE_COMMAND} -DPTX=${kernels}.ptx -DSOURCE=${kernels}.cpp -P ${CMAKE_CURRENT_LIST_DIR}/embed_ptx.cmake)
add_library(ws_check_kernels STATIC ${kernels}.cpp)
set_target_properties(ws_check_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
