#include "session/snapshot_folder.h"

#include <fstream>

#include "support.h"

namespace warpsight {
namespace {

namespace fs = std::filesystem;

TEST(SnapshotFolder, DropsTheOldestOfItsOwnToStayUnderTheCap) {
  const fs::path folder = fs::path(testing::TempDir()) / std::format("warpsight-cap-{}", getpid());
  const DumpPieces pieces = copy_dump(*fixture("load"));
  const fs::path first = save_in_folder(folder, {1, "../host", "", {}}, pieces);
  const std::uint64_t size = fs::file_size(first);
  std::ofstream(folder / "mine.core.zst") << std::string(size * 5, 'x');
  const fs::path second = save_in_folder(folder, {2, "../host", "", {}}, pieces, size * 2);
  const fs::path third = save_in_folder(folder, {3, "../host", "", {}}, pieces, size * 2);
  EXPECT_THROW(save_in_folder(folder, {}, pieces, size - 1), Failure);

  const std::set<fs::path> left{fs::directory_iterator(folder), fs::directory_iterator()};
  EXPECT_EQ(left, (std::set<fs::path>{folder / "mine.core.zst", second, third}));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace warpsight
