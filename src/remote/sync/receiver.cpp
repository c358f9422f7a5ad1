#include "remote/sync/receiver.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <map>
#include <ranges>

#include "base/environment.h"
#include "base/text.h"
#include "remote/link/messages.h"
#include "remote/sync/destination.h"

namespace warpsight::syncing {
namespace {

class Receiver {
 public:
  Receiver(const std::filesystem::path& path, int answers, const std::function<void()>& before_waiting)
      : destination_(path, before_waiting), answers_(answers) {}

  // False when there is no more to do.
  bool take(const remote::Message& message) {
    if (message.kind == step::kList) {
      for (Entry& entry : entries_in(message.body)) compare(std::move(entry));
    } else if (message.kind == step::kEndOfList && !wanted_.empty()) {
      answer(step::kEndOfList, {});
    } else if (message.kind == step::kEndOfList || message.kind == step::kDone) {
      finish();
      return false;
    } else {
      transfer(message);
    }
    return true;
  }

 private:
  // One file's failure does not stop the others.
  template <typename Work>
  void attempt(const Entry& entry, Work work) {
    try {
      work();
    } catch (const Failure& failure) {
      file_.reset();
      unsent_ += remote::encoded(step::kFailed, std::format("{}: {}", entry.path, failure.what()));
    }
  }

  // Only when the sender listens, as it reads nothing while it writes.
  void answer(char kind, std::string_view body) {
    write_all(answers_, bytes_in(std::exchange(unsent_, {}) + remote::encoded(kind, body)), "the answer");
  }

  void compare(Entry entry) {
    if (count_ >= kMostEntries) fail("the list has over {} files, the limit", with_commas(kMostEntries));
    const std::size_t index = count_++;
    attempt(entry, [&] {
      const Destination::Place place = destination_.place_of(entry.path);
      if (entry.type == Entry::Type::kLink) return update_link(place, entry);
      if (entry.type == Entry::Type::kFolder) {
        if (Destination::make_folder(place) != entry.mode) folders_.push_back(std::move(entry));
        return;
      }
      const std::optional<std::string> hash = difference(place, entry);
      if (!hash) return;
      unsent_ += remote::encoded(step::kWanted, remote::joined_fields(std::array{std::to_string(index), *hash}));
      wanted_.emplace(index, std::move(entry));
    });
  }

  static void update_link(const Destination::Place& place, const Entry& entry) {
    std::array<char, PATH_MAX> target{};
    if (readlinkat(place.folder, place.name.c_str(), target.data(), target.size() - 1) < 0 ||
        target.data() != entry.link_target)
      UnfinishedFile(place).publish_link(entry);
  }

  // A file with a second name may lie outside the folder too, so it is replaced and never changed.
  static Descriptor open_own_file(const Destination::Place& place) {
    Descriptor file(openat(place.folder, place.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat facts{};
    const bool is_own =
        fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_nlink == 1 && facts.st_uid == geteuid();
    return is_own ? std::move(file) : Descriptor();
  }

  // Null if the file is up to date. Else the hash of what is there, if its content may still be the same.
  static std::optional<std::string> difference(const Destination::Place& place, const Entry& entry) {
    struct stat facts{};
    if (fstatat(place.folder, place.name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(facts.st_mode) ||
        facts.st_size != entry.size)
      return "";
    if (modified_ns_of(facts) == entry.modified_ns && (facts.st_mode & kKeptModeBits) == entry.mode)
      return std::nullopt;
    return content_hash(open_own_file(place).get());
  }

  const Entry& wanted(std::string_view index) const {
    const auto found = wanted_.find(remote::number_field(index));
    if (found == wanted_.end()) fail("the sender sent a file that was not asked for");
    return found->second;
  }

  void transfer(const remote::Message& message) {
    if (message.kind == step::kSameContent) {
      const Entry& entry = wanted(message.body);
      attempt(entry, [&] { set_mode_and_time(open_own_file(destination_.place_of(entry.path)).get(), entry); });
    } else if (message.kind == step::kBeginFile) {
      arriving_ = &wanted(message.body);
      attempt(*arriving_, [this] { file_.emplace(destination_.place_of(arriving_->path)).open(); });
    } else if (message.kind == step::kData && file_) {
      const std::string bytes = unpacked(message.body);
      attempt(*arriving_, [&] {
        if (file_) file_->write(bytes);
      });
    } else if (message.kind == step::kEndFile && file_) {
      attempt(*arriving_, [this] {
        if (file_) file_->publish_file(*arriving_);
      });
      file_.reset();
    }
  }

  void finish() {
    file_.reset();
    // Last, and from the inside out, since a mode may forbid writing in it.
    for (const Entry& entry : std::views::reverse(folders_)) {
      attempt(entry, [&] {
        const Destination::Place place = destination_.place_of(entry.path);
        const Descriptor folder(
            openat(place.folder, place.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (!folder || fchmod(folder.get(), entry.mode) != 0) fail("{}", error_text(errno));
      });
    }
    destination_.unlock();  // The program that starts next must not find the lock.
    answer(step::kDone, destination_.path().string());
  }

  Destination destination_;
  int answers_;
  std::string unsent_;
  std::size_t count_ = 0;
  std::map<std::size_t, Entry> wanted_;
  std::vector<Entry> folders_;
  const Entry* arriving_ = nullptr;
  std::optional<UnfinishedFile> file_;
};

}  // namespace

void receive_folders(const std::string& destination, int input, int answers,
                     const std::function<void()>& before_waiting) {
  const bool is_in_home = destination == "~" || destination.starts_with("~/");
  Receiver receiver(is_in_home ? environment_variable("HOME") + destination.substr(1) : destination, answers,
                    before_waiting);
  // A lost link also ends the input, and the unfinished file is then removed.
  for (const int ignored : {SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  remote::MessageReader reader(input);
  for (std::optional<remote::Message> message; (message = reader.next()) && receiver.take(*message);) continue;
}

}  // namespace warpsight::syncing
