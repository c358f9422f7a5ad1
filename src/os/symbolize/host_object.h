#pragma once

#include <map>

#include "base/descriptor.h"

struct Elf;

namespace warpsight {

struct SourcePlace {
  std::string function;  // Mangled, where the compiler recorded that.
  std::string file;
  std::uint32_t line = 0;
};

// By address: the function that holds it, after any that are inlined there, innermost first.
using InlineChains = std::map<std::uint64_t, std::vector<SourcePlace>>;

// A program or library of the host, as a file.
class HostObject {
 public:
  // Fails if it is not an ELF file.
  explicit HostObject(Descriptor file);

  // Null unless `path` is a regular file and an ELF file.
  static std::optional<HostObject> open(const std::filesystem::path& path);

  // The address that the linker gave to this byte of the file, if it is code.
  std::optional<std::uint64_t> address_at(std::uint64_t file_offset) const;

  // The file that holds its symbols and debug information, if they were split off: by its build id, or by its
  // .gnu_debuglink, in the places where gdb looks. `path` is its own, and `root` that of its process.
  std::optional<HostObject> find_debug_file(const std::string& root, const std::filesystem::path& path) const;

  // Gives each address at least one place, with what the file's symbols and debug information say.
  void describe(InlineChains& chains, bool wants_lines) const;

 private:
  ByteView build_id() const;
  bool is_too_large_to_unpack() const;
  void add_symbols(InlineChains& chains) const;

  Descriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

}  // namespace warpsight
