#include "client/settings/settings.h"

#include "base/descriptor.h"
#include "base/log.h"
#include "base/text.h"
#include "support.h"

namespace warpsight {
namespace {

Settings parse(std::string_view text) { return parse_settings(text, "file"); }
std::string complaint_about(std::string_view text) {
  return failure_of([text] { parse(text); });
}

TEST(Settings, ReadTheSameHoweverTheyWereSaved) {
  const Settings plain = parse("on-fault = \"hold=90s\"\ntimeout = \"1.5s\"\nsource-map = [\"/a=/b\"]\n");
  EXPECT_EQ(plain.value("on-fault"), "hold=90");
  EXPECT_EQ(plain.value("timeout"), "1500ms");
  EXPECT_EQ(parse("\xef\xbb\xbf'on-fault'=' hold=1.5m'\r\n\r\n\ttimeout = 1.5 # s\r\nsource-map = '/a=/b'"), plain);
  EXPECT_EQ(parse(""), Settings());
}

TEST(Settings, NameTheLineAndTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"\nlogfile = 'x'", "file:2: there is no setting 'logfile'; the nearest is 'log'"},
           {"Snapshot_Folder = '/x'", "the nearest is 'snapshot-dir'"},
           {"onfault_exec = 'x'", "the nearest is 'on-fault-exec'"},
           {"[warpsight]\nlog = 'info'", "file:1: the file has no tables"},
           {"log = true", "file:1: log: the value must be text in quotes"},
           {"log = 'info:x.log'", "must start with / or ~/"},
           {"snapshot-dir = '$HOME/x'", "must start with / or ~/"},
           {"timeout = '1,5s'", "not a duration"},
           {"timeout = -1", "out of range"},
           {"source-map = ['/a']", "as OLD=NEW"},
           {"on-fault-exec = ''", "is empty"},
           {"log = 'off'\nlog = 'info'", "file:2: "},
       }) {
    EXPECT_NE(complaint_about(text).find(cause), std::string::npos) << complaint_about(text);
  }
}

TEST(Settings, DamageIsReadOrRefusedWithTheFilesName) {
  const std::string sample = read_text(FIXTURES "/format-1/config.toml").value_or("");
  constexpr std::string_view kLetters = "[]{}=.,'\"\\#\n\r -:+_0123456789eTZxu\xc3\xa9\xe2\x80\x9c\xff";
  check_property([&] {
    std::string text = sample;
    for (int round = 0; round < 30; round++) {
      if (round % 5 == 0) text = sample;
      text.replace(any_below(text.size()), any_below(3), any_below(3), kLetters[any_below(kLetters.size())]);
      const std::string complaint = complaint_about(text);
      RC_ASSERT(complaint == "no failure" || complaint.starts_with("file"));
    }
  });
}

TEST(Settings, SurviveWhatUpsetsTheTomlReader) {
  std::string deep_key;
  while (deep_key.size() < kLargestSettingsFile - 10) deep_key += "a.";
  for (const std::string& text : {std::string("[="), std::string("[[\n"), std::string("a=[,}"), std::string("a=[}"),
                                  std::string("a=1979-05-27T"), "a=" + std::string(9000, '['), deep_key + "a=1"}) {
    EXPECT_TRUE(complaint_about(text).starts_with("file")) << text.substr(0, 20);
  }
}

TEST(LogSetting, ReadsBackFromItsText) {
  check_property([](const std::string& file) {
    RC_PRE(trimmed(file) == file);
    const std::string_view level = protocol::kLogLevelNames.at(1 + any_below(5));
    const LogSetting setting = LogSetting::parse(std::format("{}:/{}", level, file));
    RC_ASSERT(setting.file.string() == "/" + file);
    RC_ASSERT(LogSetting::parse(setting.text()).text() == std::format("{}:/{}", level, file));
  });
}

TEST(NearestName, UndoesOneSlip) {
  constexpr std::array<std::string_view, 4> kNames{"snapshot-dir", "timeout", "nvdisasm", "source-map"};
  check_property([&] {
    const std::string_view meant = kNames.at(any_below(kNames.size()));
    std::string typed(meant);
    typed.replace(any_below(typed.size()), any_below(2), any_below(2), static_cast<char>('a' + any_below(26)));
    RC_ASSERT(nearest_name(typed, kNames) == meant);
  });
}

}  // namespace
}  // namespace warpsight
