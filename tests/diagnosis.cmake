# What the tests of ps, doctor and --inject need.
target_link_libraries(unit_tests PRIVATE ws_os_inject ws_client_settings)
target_sources(standin_driver PRIVATE support/standin/device_calls.cpp)
standin_library(standin_nvml nvidia-ml support/standin/nvml.cpp)
standin_library(standin_old_driver cuda support/standin/old_driver.cpp)
set_target_properties(standin_old_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/standin/old)

foreach(bits 32 64)
  add_executable(freestanding${bits} support/standin/freestanding.cpp)
  target_compile_options(freestanding${bits} PRIVATE -m${bits})
  target_link_options(freestanding${bits} PRIVATE -m${bits} -nostdlib -static)
endforeach()

foreach(name threads threads_address threads_thread)
  add_executable(${name} support/inject/threads.cpp)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
endforeach()
foreach(sanitizer address thread)
  target_compile_options(threads_${sanitizer} PRIVATE -fsanitize=${sanitizer})
  target_link_options(threads_${sanitizer} PRIVATE -fsanitize=${sanitizer})
  set_target_properties(threads_${sanitizer} PROPERTIES BUILD_RPATH ${shared_libraries})
endforeach()
add_library(slow_library SHARED support/inject/slow_library.cpp)
add_library(die_in_ptrace SHARED support/inject/die_in_ptrace.cpp)

add_dependencies(test_support standin_nvml standin_old_driver freestanding32 freestanding64 threads threads_address
  threads_thread slow_library die_in_ptrace)
