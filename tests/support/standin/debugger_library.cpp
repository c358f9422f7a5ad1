// Stands in for libcudadebugger, without which the driver lets no debugger in.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() { return 1; }
