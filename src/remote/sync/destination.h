#pragma once

#include <functional>

#include "base/descriptor.h"
#include "remote/sync/entry.h"

namespace warpsight::syncing {

// The folder that is written to. Every path is opened a name at a time and through no link, so none leads out of it.
class Destination {
 public:
  // Makes it if need be, and locks it; `before_waiting` is called if another sync has it.
  Destination(const std::filesystem::path& path, const std::function<void()>& before_waiting);
  ~Destination() { unlock(); }

  void unlock();

  // A name in an open folder, which stays open until the next call.
  struct Place {
    int folder = -1;
    std::string name;
  };
  // Makes the folders on the way, in place of any link.
  Place place_of(const std::string& path);

  // It is left open to its owner, so that it can be filled. Returns the mode that it then has.
  static mode_t make_folder(const Place& place);

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor root_;
  Descriptor lock_;
  std::string open_path_;
  Descriptor open_folder_;
};

// A file or link that takes its name only when it is whole.
class UnfinishedFile {
 public:
  explicit UnfinishedFile(const Destination::Place& place);
  UnfinishedFile(const UnfinishedFile&) = delete;
  UnfinishedFile& operator=(const UnfinishedFile&) = delete;
  ~UnfinishedFile();

  void open();
  void write(std::string_view bytes);
  void publish_file(const Entry& entry);
  void publish_link(const Entry& entry);

 private:
  void take_name();

  Descriptor folder_;
  std::string name_;
  std::string unfinished_name_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

void set_mode_and_time(int file, const Entry& entry);

}  // namespace warpsight::syncing
