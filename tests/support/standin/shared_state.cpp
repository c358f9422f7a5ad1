#include "shared_state.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/descriptor.h"
#include "base/text.h"

namespace standin {

bool SharedState::has(std::string_view word) const {
  return std::ranges::count(warpsight::split(script.data(), " "), word) > 0;
}

void SharedState::linger_if_slow() const {
  if (has("slow-handshake")) usleep(100'000);
}

void SharedState::record(const std::string& event) const {
  std::ofstream(state_path("journal", pid), std::ios::app) << event << '\n';
}

std::string state_path(std::string_view role, pid_t pid) {
  const char* folder = std::getenv("STANDIN_DIR");
  return std::string(folder != nullptr ? folder : ".") + "/" + std::to_string(pid) + "." + std::string(role);
}

SharedState& map_state(const std::string& path) {
  const warpsight::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (ftruncate(file.get(), sizeof(SharedState)) != 0) std::abort();
  return *static_cast<SharedState*>(
      mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
}

}  // namespace standin
