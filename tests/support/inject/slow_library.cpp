// Keeps the loader's lock, in its constructor, until the file "loaded" is in the working folder. It waits in one sleep,
// since a thread that polls would be found busy on a loaded machine.
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstdio>

[[gnu::constructor]] static void wait_for_file() {
  const int watch = inotify_init1(IN_CLOEXEC);
  inotify_add_watch(watch, ".", IN_CREATE);
  std::puts("loading");
  std::array<char, 4096> events{};
  while (access("loaded", F_OK) != 0 && read(watch, events.data(), events.size()) > 0) continue;
  close(watch);
}
