# Lists every entry of the Debugger API's table, from the header in use, so that the trace misses none.
set(header ${CUDA_DEBUGGER_INCLUDE_DIR}/cudadebugger.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCHALL "\n *CUDBGResult +\\(\\* *[A-Za-z0-9_]+ *\\)" calls "${text}")
list(LENGTH calls count)
list(TRANSFORM calls REPLACE ".*\\* *([A-Za-z0-9_]+).*" "DEBUGGER_CALL(\\1)")
list(JOIN calls "\n" lines)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/debugger_calls.inc
  CONTENT "${lines}\nconstexpr std::size_t kDebuggerCallCount = ${count};\n")
target_include_directories(ws_engine_driver PRIVATE ${PROJECT_BINARY_DIR}/generated)
