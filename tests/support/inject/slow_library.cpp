// Keeps the loader's lock, in its constructor, until the file "loaded" is in the working folder.
#include <unistd.h>

#include <cstdio>

[[gnu::constructor]] static void wait_for_file() {
  std::puts("loading");
  while (access("loaded", F_OK) != 0) usleep(20'000);
}
