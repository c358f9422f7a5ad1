# One target a folder. A folder may include only those that it names here; tests/e2e/test_layers.py checks.
add_library(ws_options INTERFACE)
target_include_directories(ws_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(ws_options SYSTEM INTERFACE ${ELFUTILS_INCLUDE_DIR})
if(WARPSIGHT_SANITIZE)
  target_compile_options(ws_options INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  # These check every use of a pointer, and double the build's time. ASan reports a null one, and bytes are read by memcpy.
  target_compile_options(ws_options INTERFACE -fno-sanitize=null,alignment,vptr)
  # GCC's manual warns that sanitizers make this one misfire, as it does inside <regex>. The plain build keeps it.
  target_compile_options(ws_options INTERFACE -Wno-maybe-uninitialized)
  target_link_options(ws_options INTERFACE -fsanitize=address,undefined -static-libasan -static-libubsan)
endif()

if(WARPSIGHT_PRECOMPILE)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(ws_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(ws_precompiled PRIVATE ws_options nlohmann_json::nlohmann_json Threads::Threads)
  target_precompile_headers(ws_precompiled PRIVATE <algorithm> <chrono> <filesystem> <format> <fstream> <functional>
    <iostream> <map> <memory> <ranges> <regex> <set> <span> <thread> <variant> <nlohmann/json.hpp>)
endif()

function(layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "" "" "USES;LINKS")
  string(REPLACE / _ name ${folder})
  list(TRANSFORM LAYER_USES REPLACE / _)
  list(TRANSFORM LAYER_USES PREPEND ws_)
  # A folder named after the host's instruction set takes the place of the sources beside it.
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/${CMAKE_SYSTEM_PROCESSOR}/*.cpp)
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  endif()
  if(sources)
    add_library(ws_${name} STATIC ${sources})
    set_target_properties(ws_${name} PROPERTIES UNITY_BUILD ${WARPSIGHT_UNITY})
    target_link_libraries(ws_${name} PUBLIC ws_options ${LAYER_USES} ${LAYER_LINKS})
    if(WARPSIGHT_PRECOMPILE)
      target_precompile_headers(ws_${name} REUSE_FROM ws_precompiled)
    endif()
  else()
    add_library(ws_${name} INTERFACE)
    target_link_libraries(ws_${name} INTERFACE ws_options ${LAYER_USES})
  endif()
endfunction()

layer(agent/protocol)
layer(base/freestanding)
layer(base USES base/freestanding LINKS nlohmann_json::nlohmann_json Threads::Threads)

layer(core/model USES base)
layer(core/cubin USES base core/model LINKS ZLIB::ZLIB ${IBERTY_LIBRARY})
layer(core/dump USES base core/model LINKS cuda_debugger_headers ZLIB::ZLIB zstd::zstd)
layer(core/expr USES base core/model core/cubin)
layer(core/analysis USES agent/protocol base core/model core/cubin)
layer(core/report USES base core/model core/cubin core/analysis)
layer(core/render USES base core/model core/cubin core/analysis core/report)
layer(core/debugger USES agent/protocol base core/model core/cubin core/expr core/analysis core/render)

layer(os/process USES agent/protocol base core/model LINKS Threads::Threads ${CMAKE_DL_LIBS})
layer(os/inject USES agent/protocol base os/process)
layer(os/symbolize USES agent/protocol base core/model core/cubin os/process LINKS ZLIB::ZLIB ${CMAKE_DL_LIBS})

layer(engine/protocol USES base core/model os/process)
layer(engine/driver USES agent/protocol base core/model os/process LINKS cuda_debugger_headers ${CMAKE_DL_LIBS})
layer(engine/server USES agent/protocol base core/model os/process engine/protocol engine/driver)

layer(client/settings USES agent/protocol base LINKS toml_headers)
layer(client/launch USES agent/protocol base os/inject client/settings)
layer(client/target USES agent/protocol base core/model core/cubin core/dump core/analysis core/report os/process
  os/symbolize engine/protocol)
layer(client/session USES agent/protocol base core/model core/dump core/debugger os/process client/target)
layer(client/reports USES agent/protocol base core/model core/cubin core/dump core/report core/render os/process os/symbolize
  client/target)
layer(client/doctor USES agent/protocol base core/cubin os/process client/settings client/target client/reports)
layer(client/job USES agent/protocol base core/model core/analysis core/report core/render os/process client/reports)

layer(remote/link USES base)
layer(remote/sync USES base remote/link LINKS zstd::zstd)
layer(remote/monitor USES agent/protocol base core/report core/render client/reports remote/link)

layer(ui/console USES base core/cubin core/dump core/expr core/report core/render core/debugger client/target client/session LINKS
  ${CMAKE_DL_LIBS})
layer(ui/remote_console USES core/render remote/link ui/console)
layer(ui/dap USES agent/protocol base core/analysis core/render core/debugger client/launch client/target ui/console)
layer(ui/cli USES agent/protocol base core/dump core/report core/render os/process engine/server client/settings
  client/launch client/target client/reports client/doctor client/job remote/link remote/sync remote/monitor ui/console
  ui/remote_console ui/dap LINKS CLI11::CLI11 Threads::Threads)

include(${PROJECT_SOURCE_DIR}/cmake/debugger_calls.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/remote.cmake)
target_include_directories(ws_core_report SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_include_directories(ws_ui_console SYSTEM PRIVATE ${LIBEDIT_INCLUDE_DIR})
target_compile_definitions(ws_ui_console PRIVATE WARPSIGHT_LIBEDIT="${WARPSIGHT_LIBEDIT}")
target_compile_definitions(ws_os_symbolize PRIVATE WARPSIGHT_LIBDW="${WARPSIGHT_LIBDW}")
target_compile_definitions(ws_client_launch PRIVATE WARPSIGHT_AGENT_FROM_BIN="../${WARPSIGHT_AGENT_DIR}")
target_compile_definitions(ws_ui_cli PRIVATE WARPSIGHT_VERSION="${PROJECT_VERSION}")
add_executable(warpsight $<TARGET_OBJECTS:ws_ui_cli>)
target_link_libraries(warpsight PRIVATE ws_ui_cli)
if(WARPSIGHT_SANITIZE)
  target_link_options(warpsight PRIVATE -no-pie)  # Each start would relocate all of the sanitizers' tables.
endif()

# The agent runs inside other people's programs, so it links nothing but libc: see agent/README.md. It is
# optimised in every build, since its wrappers count on inlining.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS agent/*.cpp)
list(FILTER agent_sources EXCLUDE REGEX /agent/arch/)
file(GLOB arch_sources CONFIGURE_DEPENDS agent/arch/${CMAKE_SYSTEM_PROCESSOR}/*.cpp)
include(${PROJECT_SOURCE_DIR}/cmake/check_kernels.cmake)
add_library(warpsight-agent SHARED ${agent_sources} ${arch_sources})
target_link_libraries(warpsight-agent PRIVATE ws_check_kernels ${IBERTY_LIBRARY})
target_include_directories(warpsight-agent PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(warpsight-agent SYSTEM PRIVATE ${ELFUTILS_INCLUDE_DIR})
target_compile_definitions(warpsight-agent PRIVATE WARPSIGHT_BIN_FROM_AGENT="../../bin")
target_compile_options(warpsight-agent PRIVATE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS)
# A launch then runs through one stretch of code, and finds its small variables in one page, apart from the large tables.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(data_layout -mcmodel=medium -mlarge-data-threshold=2048)
endif()
target_compile_options(warpsight-agent PRIVATE -flto ${data_layout})
target_link_options(warpsight-agent PRIVATE -O2 -flto -flto-partition=one ${data_layout})
# The link-time optimiser does not see the symbols of assembly.
set_source_files_properties(agent/arch/${CMAKE_SYSTEM_PROCESSOR}/trampolines.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
target_link_libraries(warpsight-agent PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(warpsight-agent PRIVATE -nostdlib++
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/agent/exports.map,--no-undefined,-Bsymbolic,-z,now,-z,nodelete)
set_target_properties(warpsight-agent PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${WARPSIGHT_AGENT_DIR})
if(WARPSIGHT_SANITIZE)
  # ASan cannot be preloaded into programs built without it. UBSan can, if it only traps.
  # The link needs the options too, because it makes the code.
  set(trapping_ubsan -fsanitize=undefined -fsanitize-undefined-trap-on-error)
  target_compile_options(warpsight-agent PRIVATE ${trapping_ubsan})
  target_link_options(warpsight-agent PRIVATE ${trapping_ubsan})
endif()
