set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/standin)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
# Where a private toolchain keeps GoogleTest, libstdc++ and libasan.
get_filename_component(shared_libraries ${ZSTD_LIBRARY} DIRECTORY)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(FILTER unit_sources EXCLUDE REGEX host_memory_test)  # It tests --inject.
endif()
add_executable(unit_tests ${unit_sources})
# Beside the command, where it finds the libraries that it loads.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${WARPSIGHT_UNITY} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(WARPSIGHT_PRECOMPILE)
  set_target_properties(unit_tests PROPERTIES POSITION_INDEPENDENT_CODE OFF COMPILE_OPTIONS -fPIC)
  target_precompile_headers(unit_tests REUSE_FROM ws_precompiled)
endif()
target_link_libraries(unit_tests PRIVATE ws_ui_dap ws_remote_sync ws_remote_monitor ws_client_job ws_engine_driver
  GTest::gtest_main rapidcheck)
target_include_directories(unit_tests PRIVATE support)
target_compile_definitions(unit_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
if(WARPSIGHT_STATIC)
  # GoogleTest is a shared library, and two copies of libstdc++ in one process do not mix.
  get_target_property(link_options unit_tests LINK_OPTIONS)
  list(REMOVE_ITEM link_options -static-libstdc++ -static-libgcc)
  set_target_properties(unit_tests PROPERTIES LINK_OPTIONS "${link_options}" BUILD_RPATH ${shared_libraries})
endif()
add_test(NAME unit COMMAND unit_tests)

function(standin_library name file_name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE ws_core_dump ${CMAKE_DL_LIBS} Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions,--exclude-libs,ALL,-z,now)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file_name} SOVERSION 1)
endfunction()
standin_library(standin_driver cuda
  support/standin/shared_state.cpp support/standin/program_side.cpp support/standin/engine_side.cpp)
target_sources(standin_driver PRIVATE support/standin/tape.cpp support/standin/tape_player.cpp support/standin/work_side.cpp
  support/standin/memory_side.cpp support/standin/check_kernels.cpp support/standin/tool_table.cpp)
cmake_path(GET NVCC PARENT_PATH cuda_bin)
find_path(CUDA_HEADER_DIR cuda.h HINTS ${cuda_bin}/../targets/x86_64-linux/include ${cuda_bin}/../include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set_source_files_properties(support/standin/memory_side.cpp PROPERTIES COMPILE_OPTIONS "-idirafter;${CUDA_HEADER_DIR}")
set_source_files_properties(support/standin/check_kernels.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-strict-aliasing")
standin_library(tape_recorder tape_recorder support/standin/tape.cpp support/standin/tape_recorder.cpp)
standin_library(standin_debugger_library cudadebugger support/standin/debugger_library.cpp)
add_library(standin_kernel_driver SHARED support/standin/kernel_driver.cpp)
target_include_directories(standin_kernel_driver PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_library(standin_jni SHARED support/standin/jni_library.cpp)
target_link_libraries(standin_jni PRIVATE ${CMAKE_DL_LIBS})

function(standin_program name)
  add_executable(${name} support/standin/program.cpp)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endfunction()
standin_program(standin_program)
standin_program(standin_program_linked)
target_compile_definitions(standin_program_linked PRIVATE LINKED)
target_link_libraries(standin_program_linked PRIVATE standin_driver)
standin_program(standin_program_asan)
target_compile_options(standin_program_asan PRIVATE -fsanitize=address)
target_link_options(standin_program_asan PRIVATE -fsanitize=address)
set_target_properties(standin_program_asan PROPERTIES BUILD_RPATH ${shared_libraries})

function(standin_launcher build)
  add_executable(standin_launcher_${build} support/standin/launcher.cpp)
  target_compile_options(standin_launcher_${build} PRIVATE ${ARGN})
  target_link_options(standin_launcher_${build} PRIVATE ${ARGN})
  if(NOT build STREQUAL optimised)
    set_target_properties(standin_launcher_${build} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # One is enough for clang-tidy.
  endif()
  target_link_libraries(standin_launcher_${build} PRIVATE standin_driver Threads::Threads)
  add_dependencies(standin_program standin_launcher_${build})
endfunction()
standin_launcher(optimised -O2 -gdwarf-5)
standin_launcher(plain -O0 -gdwarf-4 -gz)
standin_launcher(lto -O2 -g -flto)
standin_launcher(zstd -g -gz=zstd)
standin_launcher(dwarf64 -g -gdwarf64)
standin_launcher(split -O1 -g -gsplit-dwarf -fdebug-prefix-map=${PROJECT_BINARY_DIR}=${PROJECT_BINARY_DIR})
standin_launcher(separate -g)
add_custom_command(TARGET standin_launcher_separate POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug standin_launcher_separate launcher.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=launcher.debug standin_launcher_separate)

add_dependencies(unit_tests standin_launcher_optimised)
if(WARPSIGHT_SANITIZE)
  # The unit tests only read this program, so the sanitized driver's runtime need not be linked into it.
  target_link_options(standin_launcher_optimised PRIVATE LINKER:--allow-shlib-undefined)
endif()
target_compile_definitions(unit_tests PRIVATE
  CUBINS="${CMAKE_CURRENT_BINARY_DIR}" LAUNCHER="${CMAKE_CURRENT_BINARY_DIR}/standin_launcher_optimised")

add_executable(deny_ptrace support/deny_ptrace.cpp)
add_executable(print_frames support/print_frames.cpp)
target_link_libraries(print_frames PRIVATE ws_core_cubin)

foreach(architecture 75 80 90 100 120)
  list(APPEND corpus corpus.sm_${architecture}.cubin)
  add_custom_command(OUTPUT corpus.sm_${architecture}.cubin DEPENDS programs/library_corpus.cu
    COMMAND ${NVCC} -ccbin ${NVCC_HOST_COMPILER} -cubin -lineinfo -arch=sm_${architecture}
            ${CMAKE_CURRENT_SOURCE_DIR}/programs/library_corpus.cu -o corpus.sm_${architecture}.cubin)
  foreach(name waits accesses)
    set(cubin ${name}.sm_${architecture}.cubin)
    add_custom_command(OUTPUT ${cubin} DEPENDS programs/${name}_corpus.cu
      COMMAND ${NVCC} -ccbin ${NVCC_HOST_COMPILER} -cubin -arch=sm_${architecture}
              ${CMAKE_CURRENT_SOURCE_DIR}/programs/${name}_corpus.cu -o ${cubin})
    target_sources(unit_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${cubin})
  endforeach()
endforeach()

add_custom_target(test_support DEPENDS ${corpus} standin_jni standin_driver standin_debugger_library standin_kernel_driver standin_program
  standin_program_linked standin_program_asan deny_ptrace print_frames)
include(diagnosis.cmake)

# What shares a process with the agent.
add_library(dlsym_hook SHARED support/guest/dlsym_hook.cpp)
add_library(spawn_hook SHARED support/guest/spawn_hook.cpp)
add_library(yama SHARED support/guest/yama.cpp)
add_executable(driver_probe support/guest/driver_probe.cpp)
target_link_libraries(dlsym_hook PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(driver_probe PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_support dlsym_hook spawn_hook yama driver_probe)

# Each part of PyTorch needs those before it.
foreach(part c10 c10_cuda torch_cpu torch_cuda torch_python)
  add_library(${part} SHARED support/standin/torch.cpp)
  target_compile_definitions(${part} PRIVATE PART_${part})
  target_link_libraries(${part} PRIVATE ${torch_parts} standin_driver Threads::Threads)
  target_link_options(${part} PRIVATE LINKER:--no-as-needed)
  set_target_properties(${part} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  list(APPEND torch_parts ${part})
endforeach()
add_dependencies(test_support torch_python)
set_target_properties(torch_cuda PROPERTIES EXPORT_COMPILE_COMMANDS ON)  # One is enough for clang-tidy.

add_library(nccl SHARED support/standin/nccl.cpp)
target_link_libraries(nccl PRIVATE standin_driver)
set_target_properties(nccl PROPERTIES SOVERSION 2)
add_executable(nccl_program support/standin/nccl_program.cpp)
target_link_libraries(nccl_program PRIVATE nccl standin_driver)
target_compile_options(nccl_program PRIVATE -g)
target_link_options(nccl_program PRIVATE LINKER:-z,lazy)
add_dependencies(test_support nccl_program)

# The agent under ThreadSanitizer, whose runtime uses dlsym and prctl before it is ready. So this copy wraps neither.
get_target_property(agent_sources warpsight-agent SOURCES)
file(CONFIGURE OUTPUT agent_tsan.map CONTENT "{ global: cu*; local: *; };")
add_library(agent_tsan SHARED ${agent_sources})
set_target_properties(agent_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(agent_tsan PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(agent_tsan SYSTEM PRIVATE ${ELFUTILS_INCLUDE_DIR})
target_compile_definitions(agent_tsan PRIVATE WARPSIGHT_BIN_FROM_AGENT="../../bin")
target_compile_options(agent_tsan PRIVATE -O1 -g1 -fno-exceptions PUBLIC -fsanitize=thread)
target_link_options(agent_tsan PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/agent_tsan.map PUBLIC -fsanitize=thread)
target_link_libraries(agent_tsan PRIVATE ws_check_kernels ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
add_executable(many_callers support/guest/many_callers.cpp)
target_link_libraries(many_callers PRIVATE agent_tsan standin_driver Threads::Threads)
set_target_properties(agent_tsan many_callers PROPERTIES BUILD_RPATH ${shared_libraries})
add_dependencies(test_support many_callers)

add_custom_target(arm_test_support DEPENDS standin_driver standin_debugger_library standin_kernel_driver standin_program
  standin_program_linked nccl_program)
