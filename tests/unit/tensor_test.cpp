#include "core/model/tensor.h"

#include <bit>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "core/analysis/inductor.h"
#include "core/render/fault_text.h"
#include "support.h"

namespace warpsight {
namespace {

TEST(TensorValues, TheExtremesOfATransposedTensorHaveItsOwnIndexes) {
  const std::vector<std::int16_t> memory{4, 9, 5, -3, 9, 6};
  const auto values = summarise_values({"int16", TensorIndex{2, 3}, {1, 2}}, bytes_in(memory));
  EXPECT_EQ(values, (TensorValues{-3, TensorIndex{1, 1}, 9, TensorIndex{0, 2}, {}, {}, {}}));
}

TEST(TensorValues, EachKindOfFloatHasItsOwnInfinity) {
  const std::vector<std::uint16_t> halves{0x3c00, 0xfc00, 0x7f80, 0x7fc0};
  EXPECT_EQ(summarise_values({"float16", TensorIndex{4}, {1}}, bytes_in(halves)),
            (TensorValues{{}, {}, {}, {}, 2, 1, TensorIndex{1}}));
  EXPECT_EQ(summarise_values({"bfloat16", TensorIndex{4}, {1}}, bytes_in(halves)),
            (TensorValues{{}, {}, {}, {}, 1, 1, TensorIndex{2}}));
  const std::vector<double> doubles{1e308, NAN};
  EXPECT_EQ(summarise_values({"float64", TensorIndex{2}, {1}}, bytes_in(doubles)),
            (TensorValues{{}, {}, {}, {}, 1, 0, TensorIndex{1}}));
}

TEST(TensorValues, AnyFormStaysWithinItsBytes) {
  check_property([] {
    TensorForm form{"uint8", TensorIndex(any_below(4)), {}};
    for (std::uint64_t& size : *form.shape) {
      size = any_below(20) == 0 ? ~std::uint64_t{0} : any_below(5);
      form.strides.push_back(any_below(7));
    }
    const Bytes bytes(std::min<std::uint64_t>(form.extent().value_or(0), 1000), 7);
    if (const auto values = summarise_values(form, bytes)) RC_ASSERT(values->largest == 7);
  });
}

TEST(TensorValues, FiniteValuesOfEachFloat) {
  EXPECT_EQ(element_type_named("float16")->finite_value(0xfbff), -65504);
  EXPECT_EQ(element_type_named("float16")->finite_value(1), 0x1p-24);
  EXPECT_EQ(element_type_named("bfloat16")->finite_value(0x3fc0), 1.5);
  EXPECT_EQ(element_type_named("float32")->finite_value(std::bit_cast<std::uint32_t>(0.1F)), 0.1F);
  EXPECT_EQ(element_type_named("float64")->finite_value(std::bit_cast<std::uint64_t>(-1e308)), -1e308);
}

TEST(TensorValues, AnOffsetHasTheIndexThatItsStridesGive) {
  const TensorForm padded{"float32", TensorIndex{3, 1, 2}, {1, 0, 4}};
  EXPECT_EQ(padded.index_at(6), (TensorIndex{2, 0, 1}));
  EXPECT_EQ(padded.index_at(3), std::nullopt);
  EXPECT_EQ(padded.index_at(8), std::nullopt);
}

// A launch from the last line of a generated file, by a model with this source.
LaunchSite compiled_site(const std::string& model) {
  const std::string folder = std::format("{}warpsight-model-{}/", testing::TempDir(), getpid());
  std::filesystem::create_directories(folder);
  const std::string generated = std::format("{}c{}.py", folder, std::string(51, 'a'));
  const std::string comment =
      "# Topologically Sorted Source Nodes: [scaled, x_1], Original ATen: [aten.mul, aten.index]\n";
  std::ofstream(generated) << comment << "#   scaled => mul\n#   x_1 => index_3\nkernel = 0\n    " << comment
                           << "    kernel.run()\n";
  std::ofstream(folder + "model.py") << model;
  LaunchSite site;
  site.frames = {{Language::kPython, "call", generated, 6, {}, 0, false, true},
                 {Language::kPython, "forward", folder + "model.py", 1, {}, 0, false, false, model.size()}};
  add_compiled_from(site);
  std::filesystem::remove_all(folder);
  return site;
}

TEST(Inductor, TheLineIsThatOfTheValueWhichIndexes) {
  const LaunchSite site =
      compiled_site("def forward(x, rows):\r\n  scaled = x * 2\r\n  x = scaled[rows]\r\n  f(\r\n    x=1,\r\n  )\r\n");
  EXPECT_EQ(site.compiled_values, (std::vector<std::string>{"scaled", "x_1"}));
  EXPECT_EQ(site.compiled_from.value_or(HostFrame()).line, 3U);
}

TEST(Inductor, AVariableWithSeveralAssignmentsGivesNoLine) {
  EXPECT_EQ(compiled_site("def forward(x, rows):\n  x = x * 2\n  x = x[rows]\n").compiled_from, std::nullopt);
}

TEST(Inductor, TheUsersOwnKernelStaysTheirsInACompiledModel) {
  const std::optional<Origin> launch = Origin{true, {}, {compiled_site("")}, {}, {}};
  const std::vector<Frame> own{{.file = "/home/ops.cu", .line = 3}};
  EXPECT_FALSE(is_library_kernel("rotate", own, launch));
  EXPECT_TRUE(is_library_kernel("triton_poi_0", {}, launch));
}

}  // namespace
}  // namespace warpsight
