#include "ui/cli/served.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/failure.h"
#include "base/text.h"
#include "remote/link/dialogue.h"

namespace warpsight::cli {
namespace {

std::string& own_traits() {
  static std::string traits;
  return traits;
}

}  // namespace

void take_traits() {
  own_traits() = environment_variable(remote::kTraitsVariable);
  unsetenv(remote::kTraitsVariable);
  if (has_trait(remote::trait::kServed)) fcntl(remote::kAnswersDescriptor, F_SETFD, FD_CLOEXEC);
}

bool has_trait(std::string_view trait) { return std::ranges::count(split(own_traits(), ","), trait) > 0; }

ResultFile::ResultFile(const std::string& wanted) : path_(wanted), is_temporary_(has_trait(remote::trait::kRelayed)) {
  if (!is_temporary_) return;
  // The name's end chooses the compression.
  const std::string ending = path_.extension() == ".zst" || path_.extension() == ".gz" ? path_.extension() : "";
  std::string name = std::filesystem::temp_directory_path() / ("warpsight-XXXXXX" + ending);
  if (!Descriptor(mkostemps(name.data(), static_cast<int>(ending.size()), O_CLOEXEC)))
    fail_errno("cannot write " + name);
  path_ = name;
}

ResultFile::~ResultFile() {
  if (is_temporary_) unlink(path_.c_str());
}

void ResultFile::deliver() const {
  if (!is_temporary_) return;
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  unlink(path_.c_str());
  write_all(remote::kAnswersDescriptor, map_file(file.get(), path_.string()).view, "to the client");
}

}  // namespace warpsight::cli
