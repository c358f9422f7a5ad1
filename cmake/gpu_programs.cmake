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

function(gpu_library name source)
  add_library(${name} MODULE ${source})
  add_dependencies(gpu_programs ${name})
  target_link_options(${name} PRIVATE -s -static-libstdc++ -static-libgcc)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs SKIP_BUILD_RPATH ON)
endfunction()

foreach(name stuck bad_index)
  gpu_program(${name} examples/${name}.cu)
endforeach()
foreach(name hangs faults thrust_fault worker debuggee large_buffer aftermath resets window_store
        context_switches)
  gpu_program(${name} tests/programs/${name}.cu)
endforeach()
foreach(name aftermath context_switches)
  target_link_libraries(${name} PRIVATE CUDA::cuda_driver)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()
target_link_libraries(context_switches PRIVATE Threads::Threads)
target_link_options(context_switches PRIVATE -static-libstdc++ -static-libgcc)

# -G takes the place of -lineinfo.
set_target_properties(debuggee large_buffer PROPERTIES COMPILE_OPTIONS "-G;-Xptxas=--suppress-stack-size-warning;--compress-mode=size")
# cuda-gdb finds a kernel by its host symbol.
set_target_properties(debuggee PROPERTIES LINK_OPTIONS "")
target_link_libraries(debuggee PRIVATE ${CMAKE_DL_LIBS})

# These keep their host lines.
gpu_program(deadlocks tests/programs/deadlocks.cu)
gpu_program(origins tests/programs/origins.cu)
gpu_program(origins_shared tests/programs/origins.cu)
gpu_program(mistakes tests/programs/mistakes.cu)
gpu_program(seeded_bugs tests/programs/seeded_bugs.cu)
set_target_properties(mistakes PROPERTIES COMPILE_OPTIONS "-G;--compress-mode=size")
target_link_libraries(mistakes PRIVATE ${CMAKE_DL_LIBS})
foreach(name deadlocks origins origins_shared mistakes seeded_bugs)
  target_compile_options(${name} PRIVATE -g)
  set_target_properties(${name} PROPERTIES LINK_OPTIONS "-static-libstdc++;-static-libgcc" SKIP_BUILD_RPATH ON)
endforeach()
set_target_properties(origins_shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_link_libraries(origins_shared PRIVATE Threads::Threads)

gpu_library(seeded_extension tests/programs/seeded_extension.cu)
target_compile_options(seeded_extension PRIVATE -lineinfo --compress-mode=size)

add_executable(runtime_compiled tests/programs/runtime_compiled.cpp)
add_dependencies(gpu_programs runtime_compiled)
target_link_libraries(runtime_compiled PRIVATE CUDA::cuda_driver CUDA::nvrtc)
set_target_properties(runtime_compiled PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs SKIP_BUILD_RPATH ON)
target_link_options(runtime_compiled PRIVATE -s)

gpu_library(lose_completions tests/support/lose_completions.cpp)
target_include_directories(lose_completions PRIVATE src)
