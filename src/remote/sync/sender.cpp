#include "remote/sync/sender.h"

#include <sys/file.h>

#include <algorithm>

#include "base/text.h"
#include "remote/link/remote_command.h"

namespace warpsight::syncing {
namespace {

constexpr std::size_t kEntriesInMessage = 256;  // Even with the longest paths and links, so many fit in one message.
constexpr std::size_t kBytesInMessage = 256 << 10;

struct Wanted {
  std::size_t index = 0;
  std::string hash_there;
};

// Linux would let us read it, but what its owner is writing may be half done.
bool is_locked(int file) {
  struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  if (fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) return true;
  const bool is_refused = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(file, LOCK_UN);
  return is_refused;
}

class Sender {
 public:
  Sender(const SyncJob& job, const SyncProgress& progress)
      : job_(job),
        progress_(progress),
        scan_(std::async(std::launch::async, [&job] { return SourceTree(job.folders, job.patterns); })),
        far_(job.host, {{"sync-receive", "--", job.destination}}),
        tree_(scan_.get()) {}

  SyncOutcome run() {
    outcome_.skipped = tree_.skipped;
    outcome_.files = std::ranges::count(tree_.entries, Entry::Type::kFile, &Entry::type);
    check_needed_are_listed();
    for (std::span<const Entry> rest = tree_.entries; !rest.empty();) {
      const std::size_t count = std::min(rest.size(), kEntriesInMessage);
      say(step::kList, list_body(rest.first(count)));
      rest = rest.subspan(count);
    }
    say(step::kEndOfList);
    if (!listen()) {
      for (const Wanted& file : wanted_) bytes_in_all_ += tree_.entries[file.index].size;
      for (const Wanted& file : wanted_) send_file(file);
      say(step::kDone);
      listen();
    }
    if (failures_ > 0) {
      fail("{} could not be written on {}, and the rest were; the first is {}", counted(failures_, "file"), job_.host,
           first_failure_);
    }
    return outcome_;
  }

 private:
  [[noreturn]] void give_up() {
    far_.finish();
    fail("the sync to {} did not finish; no file there is half written", job_.host);
  }

  void say(char kind, std::string_view body = {}) {
    if (!far_.say(kind, body)) give_up();
  }

  // True if the receiver is done, and false if it wants files.
  bool listen() {
    while (const std::optional<remote::Message> message = far_.hear()) {
      if (message->kind == step::kEndOfList) return false;
      if (message->kind == step::kFailed && failures_++ == 0) first_failure_ = message->body;
      if (message->kind == step::kWanted) note_wanted(remote::fields_of(message->body, 2));
      if (message->kind != step::kDone) continue;
      outcome_.destination = message->body;
      return true;
    }
    give_up();
  }

  void note_wanted(const std::vector<std::string>& fields) {
    const auto index = static_cast<std::size_t>(remote::number_field(fields[0]));
    if (index >= tree_.entries.size() || tree_.entries[index].type != Entry::Type::kFile ||
        wanted_.size() >= tree_.entries.size())
      fail("{} asked for a file that was not offered", job_.host);
    wanted_.push_back({index, fields[1]});
  }

  void check_needed_are_listed() const {
    for (const std::string& path : job_.needed) {
      std::error_code error;
      // What lies behind a link is listed under its own name.
      const std::filesystem::path local = std::filesystem::weakly_canonical(tree_.local_path(path), error);
      const auto is_it = [&](const Entry& entry) {
        return entry.path == path || (entry.type == Entry::Type::kLink && path.starts_with(entry.path + "/"));
      };
      if (is_regular_file(local, error) && std::ranges::none_of(tree_.entries, is_it))
        fail("{} is the program, and the sync leaves it out; check --include, --exclude and its folder's rights", path);
    }
  }

  void skip(const Entry& entry, const std::string& why) {
    const auto is_it = [&](const std::string& needed) {
      std::error_code error;
      return needed == entry.path || equivalent(tree_.local_path(needed), tree_.local_path(entry.path), error);
    };
    if (std::ranges::any_of(job_.needed, is_it)) fail("{} is the program, and cannot be copied: {}", entry.path, why);
    outcome_.skipped.push_back({entry.path, why});
  }

  void send_file(const Wanted& wanted) {
    const Entry& entry = tree_.entries[wanted.index];
    const std::uint64_t done_after = bytes_done_ + entry.size;
    const Descriptor file(open(tree_.local_path(entry.path).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) {
      skip(entry, error_text(errno));
    } else if (is_locked(file.get())) {
      skip(entry, "another program has it locked");
    } else if (!wanted.hash_there.empty() && wanted.hash_there == content_hash(file.get())) {
      say(step::kSameContent, std::to_string(wanted.index));
    } else {
      say(step::kBeginFile, std::to_string(wanted.index));
      send_content(entry, file.get());
    }
    progress_(bytes_done_ = done_after, bytes_in_all_);
  }

  void send_content(const Entry& entry, int file) {
    for (std::int64_t offset = 0; offset < entry.size;) {
      std::string piece(std::min<std::int64_t>(entry.size - offset, kBytesInMessage), '\0');
      const ssize_t count = pread(file, piece.data(), piece.size(), offset);
      if (count <= 0) return skip(entry, count < 0 ? error_text(errno) : "it shrank while it was read");
      piece.resize(count);
      say(step::kData, packed(piece));
      offset += count;
      progress_(bytes_done_ += count, bytes_in_all_);
    }
    if (struct stat now{};
        fstat(file, &now) != 0 || modified_ns_of(now) != entry.modified_ns || now.st_size != entry.size)
      return skip(entry, "it changed while it was read");
    say(step::kEndFile);
    outcome_.files_sent++;
    outcome_.bytes_sent += entry.size;
  }

  const SyncJob& job_;
  const SyncProgress& progress_;
  std::future<SourceTree> scan_;  // It runs while the link is made.
  remote::Conversation far_;
  SourceTree tree_;
  std::vector<Wanted> wanted_;
  std::uint64_t bytes_done_ = 0;
  std::uint64_t bytes_in_all_ = 0;
  std::uint64_t failures_ = 0;
  std::string first_failure_;
  SyncOutcome outcome_;
};

}  // namespace

SyncOutcome send_folders(const SyncJob& job, const SyncProgress& progress) { return Sender(job, progress).run(); }

}  // namespace warpsight::syncing
