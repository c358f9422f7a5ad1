#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <span>

#include "agent/protocol/host_records.h"

namespace warpsight::agent {

using RawBytes = std::span<const std::byte>;

// Hands a record to `put`, piece by piece.
template <typename Record, typename Put>
void encode_record(const Record& record, RawBytes first, RawBytes second, Put put) {
  const protocol::Header header{Record::kTag, static_cast<std::uint32_t>(sizeof record + first.size() + second.size())};
  for (const RawBytes piece : {RawBytes(std::as_bytes(std::span(&header, 1))),
                               RawBytes(std::as_bytes(std::span(&record, 1))), first, second}) {
    if (!piece.empty()) put(piece);
  }
}

// The answer to kReadHost, as a file in memory.
class RecordFile {
 public:
  RecordFile() = default;
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile() {
    if (file_ >= 0) close(file_);
  }

  template <typename Record>
  void add(const Record& record, RawBytes first = {}, RawBytes second = {}) {
    encode_record(record, first, second, [this](RawBytes piece) { add_encoded(piece); });
  }

  void add_encoded(RawBytes bytes) {
    if (bytes.size() > buffer_.size() - used_) flush();
    if (bytes.size() > buffer_.size()) return put(bytes);
    std::memcpy(buffer_.data() + used_, bytes.data(), bytes.size());
    used_ += bytes.size();
  }

  // An id that the stack store never gives.
  protocol::RecordId new_id() { return --last_id_; }

  // The descriptor, or -1 if a write has failed.
  int finish() {
    flush();
    return has_failed_ ? -1 : file_;
  }

 private:
  void put(RawBytes bytes) {
    has_failed_ |= write(file_, bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size());
  }

  void flush() {
    put({buffer_.data(), used_});
    used_ = 0;
  }

  int file_ = memfd_create("warpsight-host", MFD_CLOEXEC);
  std::array<std::byte, 16384> buffer_{};
  std::size_t used_ = 0;
  protocol::RecordId last_id_ = 0;
  bool has_failed_ = false;
};

}  // namespace warpsight::agent
