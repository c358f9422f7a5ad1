# The CUDA programs that the demo, the GPU tests and the benchmarks run.
set(CMAKE_CUDA_ARCHITECTURES "80-real;90-real;100-real;120-real;75" CACHE STRING "")
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

add_custom_target(gpu_programs)
function(gpu_program name source)
  add_executable(${name} ${source})
  add_dependencies(gpu_programs ${name})
  target_compile_options(${name} PRIVATE -UNDEBUG -lineinfo -Xptxas=--suppress-stack-size-warning --compress-mode=size)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs CUDA_STANDARD 17)
  target_link_options(${name} PRIVATE -s)
endfunction()

foreach(name stuck bad_index)
  gpu_program(${name} examples/${name}.cu)
endforeach()
foreach(name hangs faults thrust_fault worker debuggee aftermath resets)
  gpu_program(${name} tests/programs/${name}.cu)
endforeach()
target_link_libraries(aftermath PRIVATE CUDA::cuda_driver)
set_target_properties(aftermath PROPERTIES SKIP_BUILD_RPATH ON)

# -G takes the place of -lineinfo.
set_target_properties(debuggee PROPERTIES COMPILE_OPTIONS "-G;-Xptxas=--suppress-stack-size-warning;--compress-mode=size")
# cuda-gdb finds a kernel by its host symbol.
set_target_properties(debuggee PROPERTIES LINK_OPTIONS "")
target_link_libraries(debuggee PRIVATE ${CMAKE_DL_LIBS})

# These keep their host lines.
gpu_program(deadlocks tests/programs/deadlocks.cu)
gpu_program(origins tests/programs/origins.cu)
gpu_program(origins_shared tests/programs/origins.cu)
gpu_program(mistakes tests/programs/mistakes.cu)
set_target_properties(mistakes PROPERTIES COMPILE_OPTIONS "-G;--compress-mode=size")
target_link_libraries(mistakes PRIVATE ${CMAKE_DL_LIBS})
foreach(name deadlocks origins origins_shared mistakes)
  target_compile_options(${name} PRIVATE -g)
  set_target_properties(${name} PROPERTIES LINK_OPTIONS "-static-libstdc++;-static-libgcc" SKIP_BUILD_RPATH ON)
endforeach()
set_target_properties(origins_shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_link_libraries(origins_shared PRIVATE Threads::Threads)

add_executable(runtime_compiled tests/programs/runtime_compiled.cpp)
add_dependencies(gpu_programs runtime_compiled)
target_link_libraries(runtime_compiled PRIVATE CUDA::cuda_driver CUDA::nvrtc)
set_target_properties(runtime_compiled PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs SKIP_BUILD_RPATH ON)
target_link_options(runtime_compiled PRIVATE -s)
