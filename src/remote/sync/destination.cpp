#include "remote/sync/destination.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>

#include "base/failure.h"
#include "base/text.h"

namespace warpsight::syncing {
namespace {

constexpr const char* kLockName = ".warpsight-sync.lock";
constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

void require(bool has_worked) {
  if (!has_worked) fail("{}", error_text(errno));
}

Descriptor open_or_make_folder(int parent, const std::string& name) {
  if (Descriptor folder(openat(parent, name.c_str(), kFolderFlags)); folder) return folder;
  if (errno == ENOTDIR || errno == ELOOP) require(unlinkat(parent, name.c_str(), 0) == 0);
  require(mkdirat(parent, name.c_str(), 0777) == 0 || errno == EEXIST);
  Descriptor folder(openat(parent, name.c_str(), kFolderFlags));
  require(static_cast<bool>(folder));
  return folder;
}

bool is_still_named(int folder, const char* name, int file) {
  struct stat named{};
  struct stat opened{};
  return fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(file, &opened) == 0 &&
         named.st_ino == opened.st_ino;
}

}  // namespace

Destination::Destination(const std::filesystem::path& path, const std::function<void()>& before_waiting) {
  std::error_code error;
  create_directories(path, error);
  root_ = Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!root_)
    fail("cannot sync to {}: {}; choose another place with --to", path.string(),
         error ? error.message() : error_text(errno));
  path_ = canonical(path);
  // A file, since NFS locks no folder. Its holder removes it, so whoever waited for it must then take a new one.
  bool has_waited = false;
  do {
    lock_ = Descriptor(openat(root_.get(), kLockName, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!lock_) fail("cannot write in {}: {}; choose another place with --to", path_.string(), error_text(errno));
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) continue;
    if (errno == EWOULDBLOCK && !std::exchange(has_waited, true)) before_waiting();
    if (flock(lock_.get(), LOCK_EX) != 0) fail_errno("cannot lock " + path_.string());
  } while (!is_still_named(root_.get(), kLockName, lock_.get()));
}

void Destination::unlock() {
  if (lock_) unlinkat(root_.get(), kLockName, 0);
  lock_ = Descriptor();
}

Destination::Place Destination::place_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) {
    open_path_.clear();
    return {root_.get(), path};
  }
  if (const std::string_view folder = std::string_view(path).substr(0, slash); folder != open_path_) {
    open_path_.clear();
    int parent = root_.get();
    for (const std::string_view name : split(folder, "/")) {
      open_folder_ = open_or_make_folder(parent, std::string(name));
      parent = open_folder_.get();
    }
    open_path_ = folder;
  }
  return {open_folder_.get(), path.substr(slash + 1)};
}

mode_t Destination::make_folder(const Place& place) {
  const Descriptor folder = open_or_make_folder(place.folder, place.name);
  struct stat facts{};
  require(fstat(folder.get(), &facts) == 0);
  if ((facts.st_mode & S_IRWXU) != S_IRWXU) require(fchmod(folder.get(), facts.st_mode | S_IRWXU) == 0);
  return (facts.st_mode | S_IRWXU) & kKeptModeBits;
}

UnfinishedFile::UnfinishedFile(const Destination::Place& place)
    : folder_(fcntl(place.folder, F_DUPFD_CLOEXEC, 0)),
      name_(place.name),
      unfinished_name_(std::format("{}.{}.partial", kOwnPrefix, getpid())) {
  unlinkat(folder_.get(), unfinished_name_.c_str(), 0);
}

UnfinishedFile::~UnfinishedFile() {
  if (!unfinished_name_.empty()) unlinkat(folder_.get(), unfinished_name_.c_str(), 0);
}

void UnfinishedFile::open() {
  file_ = Descriptor(openat(folder_.get(), unfinished_name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  require(static_cast<bool>(file_));
}

void UnfinishedFile::write(std::string_view bytes) {
  write_all(file_.get(), bytes_in(bytes), "it");
  size_ += static_cast<std::int64_t>(bytes.size());
}

void UnfinishedFile::publish_file(const Entry& entry) {
  if (size_ != entry.size) fail("only part of it arrived");
  // A network file system reports a full disk when a descriptor is closed.
  require(close(dup(file_.get())) == 0);
  set_mode_and_time(file_.get(), entry);
  take_name();
}

void UnfinishedFile::publish_link(const Entry& entry) {
  require(symlinkat(entry.link_target.c_str(), folder_.get(), unfinished_name_.c_str()) == 0);
  take_name();
}

void UnfinishedFile::take_name() {
  const auto has_renamed = [this] {
    return renameat(folder_.get(), unfinished_name_.c_str(), folder_.get(), name_.c_str()) == 0;
  };
  if (!has_renamed()) {
    require(errno == EISDIR);
    if (unlinkat(folder_.get(), name_.c_str(), AT_REMOVEDIR) != 0)
      fail("a folder with files in it has that name there");
    require(has_renamed());
  }
  unfinished_name_.clear();
}

void set_mode_and_time(int file, const Entry& entry) {
  const std::chrono::nanoseconds time(entry.modified_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {seconds.count(), (time - seconds).count()}}};
  require(fchmod(file, entry.mode) == 0 && futimens(file, times.data()) == 0);
}

}  // namespace warpsight::syncing
