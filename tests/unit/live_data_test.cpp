#include "engine/driver/warp_table.h"
#include "engine/protocol/wire.h"
#include "standin/device_info.h"
#include "support.h"

namespace warpsight {
namespace {

WarpTable table_of(const Device& device) {
  WarpTable table(device.id, device.shape.sms, standin::device_info_sizes());
  table.apply(standin::encode_device_info(device.warps));
  return table;
}

// Driver 580 answers so when nothing has changed, even to a request for everything.
TEST(WarpTable, KeepsItsWarpsOnAnEmptyUpdate) {
  const Device device = fixture("two")->devices().at(0);
  WarpTable table = table_of(device);
  const Bytes full = standin::encode_device_info(device.warps);
  const Bytes none(24);
  for (const ByteView active_mask : {ByteView(full).subspan(sizeof(CUDBGDeviceInfo), 24), ByteView(none)}) {
    Bytes update = wire::pack(CUDBGDeviceInfo{CUDBG_RESPONSE_TYPE_UPDATE, 3});
    append(update, none);
    append(update, active_mask);
    table.apply(update);
    EXPECT_EQ(table.warps().size(), device.warps.size());
  }
  table.apply(standin::encode_device_info({}));
  EXPECT_TRUE(table.warps().empty());
}

TEST(WarpTable, SurvivesAnyResponse) {
  const Device device = fixture("store")->devices().at(0);
  check_property([&] {
    Bytes response = standin::encode_device_info(device.warps);
    response[any_below(128)] = static_cast<std::uint8_t>(any_below(256));
    WarpTable table = table_of(device);
    failure_of([&] { table.apply(response); });
    RC_ASSERT(table.warps().size() <= std::size_t{device.shape.sms} * 64);
  });
}

TEST(Wire, CarriesDevicesAndRefusesACutMessage) {
  const std::vector<Device> devices = fixture("store")->devices();
  const Bytes message = wire::pack(devices);
  ByteReader whole(message, "it");
  EXPECT_EQ(wire::pack(wire::get<std::vector<Device>>(whole)), message);
  check_property([&] {
    ByteReader cut(ByteView(message).first(any_below(message.size())), "it");
    RC_ASSERT_THROWS_AS(wire::get<std::vector<Device>>(cut), Failure);
  });
}

}  // namespace
}  // namespace warpsight
