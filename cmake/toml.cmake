# toml++ as headers alone, so that the binaries do not need its shared library.
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
add_library(toml_headers INTERFACE)
target_include_directories(toml_headers SYSTEM INTERFACE ${TOML_INCLUDE_DIR})
target_compile_definitions(toml_headers INTERFACE TOML_ENABLE_FORMATTERS=0)
