#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace warpsight::cli {

// For a command that runs on behalf of a remote client. remote/link/dialogue.h names the traits.

// Call it first. What this command starts must not take them for its own.
void take_traits();
bool has_trait(std::string_view trait);

// A file that the user asked for. For a remote client it is written to a temporary folder, and then sent.
class ResultFile {
 public:
  explicit ResultFile(const std::string& wanted);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  const std::filesystem::path& path() const { return path_; }
  void deliver() const;

 private:
  std::filesystem::path path_;
  bool is_temporary_;
};

}  // namespace warpsight::cli
