#include "core/dump/snapshot_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "base/failure.h"

namespace warpsight {
namespace {

// For the signal handler. There are two at most: the snapshot, and the driver's dump that it is made from.
std::array<std::atomic<const char*>, 2> unfinished_files;

void replace_unfinished(const char* from, const char* to) {
  for (std::atomic<const char*>& slot : unfinished_files) {
    if (const char* expected = from; slot.compare_exchange_strong(expected, to)) return;
  }
}

void remove_unfinished_and_end(int signal) {
  for (const char* path : unfinished_files) {
    if (path != nullptr) unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void SnapshotFile::clean_up_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, remove_unfinished_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

SnapshotFile::SnapshotFile(std::filesystem::path path) : path_(std::move(path)) {
  // Renaming over a device such as /dev/null would replace it.
  std::error_code unknown;
  if (const auto kind = std::filesystem::status(path_, unknown); exists(kind) && !is_regular_file(kind)) {
    fail("cannot write {}: it is not a regular file; give the name of a file", path_.string());
  }
  std::string name = std::format("{}.XXXXXX{}", std::filesystem::absolute(path_).string(), kUnfinishedSuffix);
  file_ = Descriptor(mkostemps(name.data(), kUnfinishedSuffix.size(), O_CLOEXEC));
  if (!file_) fail_errno("cannot write " + path_.string());
  unfinished_ = name;
  replace_unfinished(nullptr, unfinished_.c_str());
}

SnapshotFile::~SnapshotFile() {
  unlink(unfinished_.c_str());  // It is gone already if the file was published.
  replace_unfinished(unfinished_.c_str(), nullptr);
}

std::uint64_t SnapshotFile::write(const DumpPieces& pieces) {
  if (path_.extension() == ".zst") {
    write_zstd(pieces);
  } else if (path_.extension() == ".gz") {
    write_gzip(pieces);
  } else {
    for (const SharedBytes& piece : pieces) write_all(file_.get(), piece.view, path_.string());
  }
  // Network file systems report a full disk only now.
  if (fdatasync(file_.get()) != 0) fail_errno("cannot write " + path_.string());
  return lseek(file_.get(), 0, SEEK_CUR);
}

void SnapshotFile::write_zstd(const DumpPieces& pieces) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> stream(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(stream.get(), ZSTD_c_checksumFlag, 1);
  Bytes buffer(ZSTD_CStreamOutSize());
  for (const SharedBytes& piece : pieces) {
    const bool is_last = &piece == &pieces.back();
    ZSTD_inBuffer input{piece.view.data(), piece.view.size(), 0};
    std::size_t unflushed = 0;
    do {
      ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
      unflushed = ZSTD_compressStream2(stream.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unflushed) != 0) fail("cannot compress {}: {}", path_.string(), ZSTD_getErrorName(unflushed));
      write_all(file_.get(), ByteView(buffer).first(output.pos), path_.string());
    } while (is_last ? unflushed != 0 : input.pos < input.size);
  }
}

void SnapshotFile::write_gzip(const DumpPieces& pieces) {
  gzFile stream = gzdopen(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0), "wb1");
  const bool has_written = std::ranges::all_of(pieces, [stream](const SharedBytes& piece) {
    return gzfwrite(piece.view.data(), 1, piece.view.size(), stream) == piece.view.size();
  });
  if (gzclose(stream) != Z_OK || !has_written) fail_errno("cannot write " + path_.string());
}

void SnapshotFile::publish() {
  if (rename(unfinished_.c_str(), path_.c_str()) != 0) fail_errno("cannot write " + path_.string());
}

}  // namespace warpsight
