#include "remote/sync/entry.h"

#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <ranges>

#include "remote/link/messages.h"

namespace warpsight::syncing {
namespace {

constexpr std::size_t kFieldsOfEntry = 6;

}  // namespace

std::int64_t modified_ns_of(const struct stat& facts) {
  constexpr std::int64_t kFarthestSecond = 9'000'000'000;
  return (std::clamp(facts.st_mtim.tv_sec, -kFarthestSecond, kFarthestSecond) * 1'000'000'000) + facts.st_mtim.tv_nsec;
}

bool stays_inside(std::string_view path) {
  return !path.empty() && path.size() < PATH_MAX &&
         std::ranges::none_of(
             std::views::split(path, '/'),
             [](auto piece) {
               const std::string_view name(piece.begin(), piece.end());
               return name.empty() || name == "." || name == ".." || name.starts_with(kOwnPrefix);
             });
}

std::string packed(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string result(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), result.data(), result.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0) fail("cannot compress: {}", ZSTD_getErrorName(size));
  result.resize(size);
  return result;
}

std::string unpacked(std::string_view bytes) {
  const std::uint64_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > remote::kLargestMessage) fail("a piece of the transfer is malformed, or too large");
  std::string result(size, '\0');
  if (ZSTD_decompress(result.data(), result.size(), bytes.data(), bytes.size()) != size)
    fail("a piece of the transfer is damaged");
  return result;
}

std::string list_body(std::span<const Entry> entries) {
  std::string body;
  for (const Entry& entry : entries) {
    body += remote::joined_fields(std::array{entry.path, std::string(1, static_cast<char>(entry.type)),
                                             std::to_string(entry.mode), std::to_string(entry.size),
                                             std::to_string(entry.modified_ns), entry.link_target});
  }
  return packed(body);
}

std::vector<Entry> entries_in(std::string_view body) {
  std::vector<std::string> fields = remote::fields_of(unpacked(body), 0);
  if (fields.size() % kFieldsOfEntry != 0) fail("the list of files is malformed");
  std::vector<Entry> entries;
  for (std::span<std::string> rest = fields; !rest.empty(); rest = rest.subspan(kFieldsOfEntry)) {
    if (!stays_inside(rest[0])) fail("the name '{}' is not allowed in the folder", rest[0].substr(0, 200));
    if (rest[1] != "f" && rest[1] != "d" && rest[1] != "l") fail("the list of files is malformed");
    entries.push_back({std::move(rest[0]), Entry::Type{rest[1].front()},
                       static_cast<mode_t>(remote::number_field(rest[2]) & kKeptModeBits),
                       remote::number_field(rest[3]), remote::number_field(rest[4]), std::move(rest[5])});
  }
  return entries;
}

std::string content_hash(int file) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::array<char, 65536> chunk;
  ssize_t count = 0;
  while ((count = read(file, chunk.data(), chunk.size())) > 0) XXH3_128bits_update(state.get(), chunk.data(), count);
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return count < 0 ? "" : std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace warpsight::syncing
