#include "core/dump/unpack.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/byte_reader.h"
#include "base/descriptor.h"
#include "base/environment.h"
#include "base/failure.h"
#include "core/dump/format.h"

namespace warpsight {
namespace {

constexpr std::size_t kChunk = 1 << 20;

// Takes the unpacked bytes, and refuses them as soon as they show a file that we would not read.
class UnpackedFile {
 public:
  explicit UnpackedFile(const std::string& name) : name_(name) {
    const std::string folder = environment_variable("TMPDIR");
    std::string path = std::format("{}/warpsight-XXXXXX", folder.empty() ? "/tmp" : folder);
    place_ = std::format("the unpacked dump to {} (TMPDIR chooses the folder)", path);
    file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) fail_errno("cannot write " + place_);
    unlink(path.c_str());
  }

  void add(ByteView bytes) {
    if (std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; })) {
      lseek(file_.get(), static_cast<off_t>(bytes.size()), SEEK_CUR);  // Device memory is mostly zeros: leave a hole.
    } else {
      write_all(file_.get(), bytes, place_);
    }
    size_ += bytes.size();
    if (expected_size_ == 0 && size_ >= sizeof(Elf64_Ehdr)) learn_size();
    if (expected_size_ != 0 && size_ > expected_size_ + kChunk) {
      fail("{} is not a CUDA core dump: it goes on far past its section table", name_);
    }
  }

  SharedBytes finish() {
    if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) fail_errno("cannot write " + place_);
    return map_file(file_.get(), name_);
  }

 private:
  template <typename T>
  T stored_at(std::uint64_t offset) const {
    T value{};
    if (pread(file_.get(), &value, sizeof value, static_cast<off_t>(offset)) < 0) fail_errno("cannot read " + name_);
    return value;
  }

  void learn_size() {
    const Elf64_Ehdr header = check_dump_header(bytes_of(stored_at<Elf64_Ehdr>(0)), name_);
    if (size_ < header.e_shoff + sizeof(Elf64_Shdr)) return;
    expected_size_ = checked_dump_size(header, stored_at<Elf64_Shdr>(header.e_shoff), name_);
  }

  const std::string& name_;
  std::string place_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t expected_size_ = 0;
};

bool is_gzip(ByteView bytes) { return as_text(bytes).starts_with("\x1f\x8b"); }

// pzstd starts its files with a frame that is to be skipped.
bool is_zstd(ByteView bytes) {
  if (bytes.size() < 4) return false;
  const auto magic = ByteReader(bytes, "a dump").read<std::uint32_t>();
  return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

void unpack_gzip(ByteView packed, UnpackedFile& out, const std::string& name) {
  z_stream stream{};
  inflateInit2(&stream, 16 + MAX_WBITS);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  Bytes buffer(kChunk);
  while (true) {
    stream.next_in = const_cast<Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(std::min(packed.size(), kChunk));
    stream.next_out = buffer.data();
    stream.avail_out = kChunk;
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_BUF_ERROR) fail("{} is cut short: its gzip data ends too soon; copy it again", name);
    if (result != Z_OK && result != Z_STREAM_END) fail("{} is damaged: its gzip data is invalid; copy it again", name);
    packed = packed.subspan(stream.next_in - packed.data());
    out.add(ByteView(buffer).first(kChunk - stream.avail_out));
    if (result == Z_STREAM_END && !is_gzip(packed)) return;
    if (result == Z_STREAM_END) inflateReset(&stream);
  }
}

void unpack_zstd(ByteView packed, UnpackedFile& out, const std::string& name) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream(ZSTD_createDCtx(), ZSTD_freeDCtx);
  Bytes buffer(kChunk);
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  while (true) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const std::size_t wanted = ZSTD_decompressStream(stream.get(), &output, &input);
    if (ZSTD_isError(wanted) != 0)
      fail("{} is damaged, or not for zstd's default limits: {}", name, ZSTD_getErrorName(wanted));
    out.add(ByteView(buffer).first(output.pos));
    if (input.pos < input.size) continue;
    if (wanted == 0) return;
    if (output.pos < output.size) fail("{} is cut short: its zstd data ends too soon; copy it again", name);
  }
}

}  // namespace

bool may_be_dump(ByteView start) { return as_text(start).starts_with("\177ELF") || is_gzip(start) || is_zstd(start); }

SharedBytes unpack_dump(SharedBytes file, const std::string& name) {
  if (!is_gzip(file.view) && !is_zstd(file.view)) return file;
  UnpackedFile out(name);
  (is_gzip(file.view) ? unpack_gzip : unpack_zstd)(file.view, out, name);
  return out.finish();
}

}  // namespace warpsight
