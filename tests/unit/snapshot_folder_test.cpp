#include "client/reports/snapshot_folder.h"

#include <fstream>

#include "support.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

TEST(SnapshotFolder, DropsTheOldestOfItsOwnToStayUnderTheCap) {
  const fs::path folder = fs::path(testing::TempDir()) / std::format("warpsight-cap-{}", getpid());
  const DumpPieces pieces = copy_dump(*fixture("load"));
  const fs::path first = save_in_folder(folder, {1, "../host", "", {}}, pieces).path;
  const std::uint64_t size = fs::file_size(first);
  const std::string stem = first.filename().stem().stem();
  std::set<fs::path> users{folder / "mine.core.zst", folder / "warpsight-hang-full.core.zst",
                           folder / (stem + "-keep.core.zst"), folder / (stem + " (copy).core.zst")};
  for (const fs::path& path : users) std::ofstream(path) << std::string(size * 5, 'x');
  const fs::path second = save_in_folder(folder, {2, "../host", "", {}}, pieces, size * 2).path;
  const auto [third, removed] = save_in_folder(folder, {3, "../host", "", {}}, pieces, size * 2);
  EXPECT_EQ(removed, std::vector{first});
  EXPECT_THROW(save_in_folder(folder, {}, pieces, size - 1), Failure);

  const std::set<fs::path> left{fs::directory_iterator(folder), fs::directory_iterator()};
  users.insert({second, third});
  EXPECT_EQ(left, users);
  fs::remove_all(folder);
}

TEST(SnapshotFolder, KeepsOneStallForEachProcessAndNeverAtAFaultsCost) {
  const fs::path folder = fs::path(testing::TempDir()) / std::format("warpsight-stall-{}", getpid());
  const DumpPieces pieces = copy_dump(*fixture("load"));
  const fs::path fault = save_in_folder(folder, {1, "host", "", {}}, pieces).path;
  const std::uint64_t size = fs::file_size(fault);
  const auto files = [&folder] { return std::set<fs::path>{fs::directory_iterator(folder), fs::directory_iterator()}; };
  save_in_folder(folder, {2, "host", "", {}}, pieces, size * 100, Occasion::kStallOfHost);
  const fs::path again = save_in_folder(folder, {2, "host", "", {}}, pieces, size * 100, Occasion::kStall).path;
  EXPECT_EQ(files(), std::set({fault, again}));
  const fs::path other = save_in_folder(folder, {3, "host", "", {}}, pieces, size, Occasion::kStall).path;
  EXPECT_EQ(files(), std::set({fault, other}));
  const fs::path second = save_in_folder(folder, {4, "host", "", {}}, pieces, size * 2).path;
  EXPECT_EQ(files(), std::set({fault, second}));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace warpsight
