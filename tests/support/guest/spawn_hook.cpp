// Stands in for a tool that follows a program's children, as compute-sanitizer does. It lets none start.
#include <cerrno>

extern "C" [[gnu::visibility("default")]] int posix_spawn() { return EPERM; }
