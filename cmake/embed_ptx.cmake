# cmake -DPTX=FILE -DSOURCE=FILE -P embed_ptx.cmake: writes the agent's source file that holds the checks' kernels.
file(READ ${PTX} text)
# nvcc writes its own version of PTX, which an older driver refuses. The kernels need nothing beyond that of CUDA 12.0.
string(REGEX REPLACE "\n\\.version [0-9.]+" "\n.version 8.0" text "${text}")
string(REGEX REPLACE "[ \t]*//[^\n]*" "" text "${text}")
file(WRITE ${SOURCE} "namespace warpsight::agent {\nextern const char* const kCheckKernels = R\"ptx(${text})ptx\";\n}\n")
