#include "os/inject/c_library.h"

#include "base/failure.h"

namespace warpsight {
namespace {

using namespace std::string_view_literals;

const std::initializer_list<std::string_view> kFiles{"libc.so",      "libc-2",   "libpthread.so",
                                                     "libpthread-2", "libdl.so", "libdl-2"};

std::uint64_t find_signal_return(const AddressSpace& space, std::uint64_t inside) {
  const Mapping* code = space.mapping_at(inside);
  if (code == nullptr) fail("its libc is not mapped");
  const Bytes bytes = space.reader()(code->start, code->end - code->start);
  // mov $15, %rax (or %eax); syscall
  for (const std::string_view pattern : {"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, "\xb8\x0f\0\0\0\x0f\x05"sv}) {
    if (const std::size_t at = as_text(bytes).find(pattern); at != std::string_view::npos) return code->start + at;
  }
  fail("its libc has no code to return from a signal");
}

// __errno_location starts by loading the offset from the GOT: mov disp32(%rip), %rax.
std::optional<std::uint64_t> find_errno_offset(const AddressSpace& space, std::uint64_t function) {
  constexpr std::string_view kLoad = "\x48\x8b\x05";
  const Bytes code = space.reader()(function, 32);
  const std::size_t at = as_text(code).substr(0, 16).find(kLoad);
  if (at == std::string_view::npos) return std::nullopt;
  ByteReader reader(code, "__errno_location");
  const auto distance = reader.seek(at + kLoad.size()).read<std::int32_t>();
  return read_value<std::uint64_t>(space.reader(), function + reader.offset() + distance);
}

}  // namespace

CLibrary::CLibrary(AddressSpace& space) : space_(space) {
  // fcntl64 came with 2.28.
  if (space.symbol_in(kFiles, "gnu_get_libc_version") == 0 || space.symbol_in(kFiles, "fcntl64") == 0)
    fail("it does not use glibc 2.28 or newer");
  signal_return_ = find_signal_return(space, function("getppid"));
  errno_offset_ = find_errno_offset(space, function("__errno_location"));
}

std::uint64_t CLibrary::function(std::string_view name) const {
  const std::uint64_t address = space_.symbol_in(kFiles, name);
  if (address == 0) fail("its C library has no {}", name);
  return address;
}

bool CLibrary::includes(const LoadedObject& object) {
  return std::ranges::any_of(kFiles, [&object](std::string_view file) { return object.file_name().starts_with(file); });
}

}  // namespace warpsight
