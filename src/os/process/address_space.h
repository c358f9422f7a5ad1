#pragma once

#include <sys/types.h>

#include <map>

#include "base/descriptor.h"
#include "os/process/loaded_object.h"

namespace warpsight {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  bool is_executable = false;
  std::string path;

  std::string file_name() const { return path.substr(path.rfind('/') + 1); }
};

std::vector<Mapping> parse_mappings(std::string_view text);

// The memory of another process, with its mappings as they were when this was made.
class AddressSpace {
 public:
  enum class Access : std::uint8_t { kRead, kWrite };

  // Fails without the rights that ptrace needs.
  AddressSpace(pid_t pid, Access access);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  const ReadMemory& reader() const { return read_; }
  std::string read_string(std::uint64_t address) const;
  void write(std::uint64_t address, ByteView bytes) const;

  const std::vector<Mapping>& mappings() const { return mappings_; }
  const Mapping* mapping_at(std::uint64_t address) const;

  // These give null where there is none.
  const LoadedObject* object_at(std::uint64_t address);
  const LoadedObject* executable();

  // The first export of that name among the objects whose file names start with one of `files`, or 0.
  std::uint64_t symbol_in(std::initializer_list<std::string_view> files, std::string_view name);

 private:
  pid_t pid_;
  Descriptor memory_;
  ReadMemory read_;
  std::vector<Mapping> mappings_;
  std::map<std::uint64_t, LoadedObject> objects_;
};

// An entry of the vector that the kernel gave the program at its start. Null without rights over it.
std::optional<std::uint64_t> auxiliary_value(pid_t pid, std::uint64_t type);

}  // namespace warpsight
