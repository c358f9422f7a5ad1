#include "base/byte_reader.h"

#include "base/failure.h"

namespace warpsight {

std::uint64_t ByteReader::leb(bool is_signed) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    const auto byte = read<std::uint8_t>();
    value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
    if ((byte & 0x80) != 0) continue;
    if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= ~std::uint64_t{0} << (shift + 7);
    return value;
  }
  damaged("a number is too long");
}

std::uint64_t ByteReader::uleb() { return leb(false); }
std::int64_t ByteReader::sleb() { return static_cast<std::int64_t>(leb(true)); }

std::string_view ByteReader::c_string() {
  const std::string_view rest = as_text(bytes_.subspan(offset_));
  const std::size_t length = rest.find('\0');
  if (length == std::string_view::npos) damaged("a string has no end");
  offset_ += length + 1;
  return rest.substr(0, length);
}

void ByteReader::damaged(std::string_view problem) const {
  fail("{} is damaged at offset {:#x}: {}", name_, offset_, problem);
}

}  // namespace warpsight
