#include <map>

#include "support.h"
#include "ui/dap/env_file.h"
#include "ui/dap/framing.h"
#include "ui/dap/memory_reference.h"

namespace warpsight::dap {
namespace {

using Texts = std::vector<std::string>;

std::string any_text_of(const Texts& pieces, std::size_t most) {
  std::string text;
  for (std::size_t left = any_below(most + 1); left > 0; left--) text += pieces[any_below(pieces.size())];
  return text;
}

std::string with_header(const std::string& body) {
  return std::format("Content-Length: {}\r\n\r\n{}", body.size(), body);
}

struct Heard {
  Texts messages;
  std::size_t failures = 0;
};

Heard hear_in_any_pieces(std::string_view stream, std::size_t largest) {
  Framing framing(largest);
  Heard heard;
  while (!stream.empty()) {
    const std::string_view piece = stream.substr(0, 1 + any_below(40));
    stream.remove_prefix(piece.size());
    framing.add(piece);
    for (bool has_more = true; has_more;) {
      try {
        const std::optional<std::string> message = framing.next();
        has_more = message.has_value();
        if (message) heard.messages.push_back(*message);
      } catch (const Failure&) {
        heard.failures++;
      }
    }
  }
  return heard;
}

std::string any_body() { return any_text_of({"{", "\r\n\r\n", "Content-Length: 3", "é", std::string(1, '\0')}, 12); }

TEST(DapFraming, GivesTheMessagesWithinTheLimitHoweverTheStreamIsCut) {
  check_property([] {
    constexpr std::size_t kLargest = 40;
    std::string stream;
    Heard expected;
    for (std::size_t left = any_below(8); left > 0; left--) {
      const std::string body = any_body();
      stream += (any_below(4) == 0 ? "Content-Type: text\r\n" : "") + with_header(body);
      body.size() > kLargest ? void(expected.failures++) : expected.messages.push_back(body);
    }
    const Heard heard = hear_in_any_pieces(stream, kLargest);
    RC_ASSERT(heard.messages == expected.messages);
    RC_ASSERT(heard.failures == expected.failures);
  });
}

TEST(DapFraming, FindsTheNextMessageAfterDamage) {
  check_property([] {
    const std::string damage =
        any_text_of({"Content-Length: x", "Content-Length: -1", "\r\n", "\n", "{}", "\xff"}, 200);
    const Heard heard = hear_in_any_pieces(damage + "x\r\n\r\n" + with_header("{}"), kLargestRequest);
    RC_ASSERT(heard.messages == Texts{"{}"});
    RC_ASSERT(heard.failures > 0U);
  });
}

TEST(DapFraming, ADamagedBodyIsAnObjectOrAFailure) {
  check_property([] {
    std::string body = R"({"seq":1,"type":"request","arguments":{"lines":[1,2.5e3,null],"text":"\u00e9"}})";
    body.replace(any_below(body.size()), any_below(3), any_text_of({"[", "}", "\"", "\\", "e999", "\xc3", "1"}, 3));
    const std::string failure = failure_of([&] { RC_ASSERT(parse_message(body, 100).is_object()); });
    RC_ASSERT(failure == "no failure" || failure.starts_with("the message is not"));
  });
}

std::string quoted_for_env_file(const std::string& value) {
  if (value.find('\'') == std::string::npos && any_below(2) == 0) return "'" + value + "'";
  std::string text = "\"";
  for (const char letter : value) text += std::string(std::string_view("\"\\$").find(letter) < 3 ? "\\" : "") + letter;
  return text + "\"";
}

TEST(EnvFile, ReadsBackWhatWasWrittenInAnyStyle) {
  check_property([] {
    const std::string line_end = Texts{"\n", "\r\n", "\r"}[any_below(3)];
    std::string text = any_text_of({"\xef\xbb\xbf"}, 1);
    EnvironmentChanges expected;
    for (std::size_t left = any_below(6); left > 0; left--) {
      const std::string name = "A" + any_text_of({"b", "_", "1", "export"}, 3);
      const auto blanks = [] { return any_text_of({" ", "\t"}, 2); };
      text += any_text_of({line_end, "# B=1" + line_end}, 2) + blanks();
      if (any_below(5) == 0) {
        text += "unset " + name;
        expected.emplace_back(name, std::nullopt);
      } else {
        const bool is_bare = any_below(2) == 0;
        const std::string value = is_bare ? any_text_of({"x", "a#b", "=", "$HOME", "é", "c d", "\\"}, 4)
                                          : any_text_of({"x", " #", "\"", "'", "\\", "$", "\n", " "}, 8);
        text += any_text_of({"export "}, 1) + name + blanks() + "=";
        text += blanks() + (is_bare ? value : quoted_for_env_file(value));
        expected.emplace_back(name, value);
      }
      text += any_text_of({" # note"}, 1) + blanks() + line_end;
    }
    RC_ASSERT(parse_env_file(text, "vars") == expected);
  });
}

TEST(EnvFile, AnyTextIsReadOrRefusedWithItsLine) {
  check_property([] {
    const std::string text =
        any_text_of({"A", "=", "\"", "'", "\\", " ", "\n", "\r", "#", "unset ", "export ", "\xff"}, 12);
    const std::string failure = failure_of([&] {
      for (const auto& [name, value] : parse_env_file(text, "vars"))
        RC_ASSERT(!name.empty() && name.find_first_of("= \n") == std::string::npos);
    });
    RC_ASSERT(failure == "no failure" || failure.starts_with("vars:"));
  });
}

TEST(EnvFile, NamesWhatIsWrong) {
  const std::map<std::string, std::string> mistakes{{"A=1\r\nB\r\n", "vars:2: write it as NAME=VALUE"},
                                                    {"\nA='x\nB=2", "vars:2: the quote is never closed"},
                                                    {"A=\"x\"y", "vars:1: there is more after the closing quote"},
                                                    {"$env:A=1", "vars:1: '$env:A' is not the name"},
                                                    {std::string{'\xff', '\xfe', 'A', '\0'}, "vars is not UTF-8"}};
  for (const auto& mistake : mistakes)
    EXPECT_EQ(failure_of([&] { parse_env_file(mistake.first, "vars"); }).substr(0, mistake.second.size()),
              mistake.second);
}

TEST(Base64, ReadsBackAndMatchesTheStandard) {
  EXPECT_EQ(to_base64(bytes_in(std::string("fooba"))), "Zm9vYmE=");
  EXPECT_NE(failure_of([] { from_base64("Zm9*"); }), "no failure");
  check_property([] {
    const Bytes bytes = *rc::gen::arbitrary<Bytes>();
    RC_ASSERT(from_base64(to_base64(bytes)) == bytes);
  });
}

}  // namespace
}  // namespace warpsight::dap
