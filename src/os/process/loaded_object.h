#pragma once

#include <functional>
#include <string>

#include "base/byte_reader.h"

namespace warpsight {

// Exactly `size` bytes at `address`, or a Failure.
using ReadMemory = std::function<Bytes(std::uint64_t address, std::size_t size)>;

template <typename T>
T read_value(const ReadMemory& read, std::uint64_t address) {
  return ByteReader(read(address, sizeof(T)), "the program's memory").read<T>();
}

// An executable or library, read from memory: its file may be in another container, or replaced since.
class LoadedObject {
 public:
  // Fails unless a 64-bit ELF header is at `start`.
  LoadedObject(ReadMemory read, std::uint64_t start, std::string file_name);

  // The address of a symbol that it exports, or 0.
  std::uint64_t symbol(std::string_view name) const;

  std::uint64_t start() const { return start_; }
  std::uint64_t unwind_table() const { return unwind_table_; }  // Its .eh_frame_hdr, or 0.
  const std::string& file_name() const { return file_name_; }

 private:
  std::uint64_t address_if_named(std::uint32_t index, std::string_view name) const;
  std::uint64_t by_gnu_hash(std::string_view name) const;
  std::uint64_t by_sysv_hash(std::string_view name) const;

  ReadMemory read_;
  std::uint64_t start_;
  std::string file_name_;
  std::uint64_t bias_ = 0;
  std::uint64_t unwind_table_ = 0;
  std::uint64_t symbols_ = 0;
  std::uint64_t names_ = 0;
  std::uint64_t gnu_hash_ = 0;
  std::uint64_t sysv_hash_ = 0;
};

}  // namespace warpsight
