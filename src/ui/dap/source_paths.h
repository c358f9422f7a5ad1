#pragma once

#include "base/json_text.h"
#include "core/render/source_files.h"

namespace warpsight::dap {

// A file as the compiler saw it.
struct CompiledFile {
  std::string path;
  std::optional<std::uint64_t> size;

  auto operator<=>(const CompiledFile&) const = default;
};

// Relates the compiler's paths to the editor's.
class SourcePaths {
 public:
  SourcePaths() = default;
  // In `folders`, a file is known by the end of its path and its size.
  SourcePaths(std::vector<SourceFiles::Mapping> mappings, const std::vector<std::string>& folders);

  // The protocol's Source for the file, if it is on this machine.
  std::optional<Json> find(const CompiledFile& file);
  // `opened` is the editor's file, which need not be on this machine.
  bool is_same(const CompiledFile& file, const CompiledFile& opened) const;

  // Null unless a mapping covers it.
  std::optional<std::string> mapped(const std::string& built) const;
  std::string unmapped(const std::string& local) const;

 private:
  std::optional<std::string> search_folders(const CompiledFile& file) const;
  bool is_in_a_folder(const std::string& path) const;

  std::vector<SourceFiles::Mapping> mappings_;
  std::vector<std::string> folders_;
  std::map<CompiledFile, std::optional<Json>> found_;
};

// The last part of a Linux or a Windows path.
std::string file_name_of(const std::string& path);

// Null unless it is a plain file.
std::optional<std::uint64_t> size_of_file(const std::string& path);

}  // namespace warpsight::dap
