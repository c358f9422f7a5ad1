#include "base/pipes.h"
#include "remote/link/endpoint.h"
#include "remote/link/messages.h"
#include "remote/link/pairing_code.h"
#include "remote/sync/entry.h"
#include "remote/sync/patterns.h"
#include "support.h"

namespace warpsight {
namespace {

using remote::Endpoint;
using remote::PairingCode;

std::string text_from(const std::string& letters) {
  return *rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

std::string bytes_of_size(std::size_t size) {
  return *rc::gen::container<std::string>(size, rc::gen::arbitrary<char>());
}

TEST(Endpoint, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(Endpoint::parse(" gpu7\r\n"), (Endpoint{"gpu7", 7471}));
  EXPECT_EQ(Endpoint::parse("9000"), (Endpoint{"127.0.0.1", 9000}));
  EXPECT_EQ(Endpoint::parse("fe80::1"), (Endpoint{"fe80::1", 7471}));
  EXPECT_EQ(Endpoint::parse("[::1]:22"), (Endpoint{"::1", 22}));
  for (const char* wrong : {"", "gpu7:", "gpu7:65536", ":80", "[::1]22", "-x", "a b", "https://gpu7"})
    EXPECT_THROW(Endpoint::parse(wrong), Failure) << wrong;
}

TEST(Endpoint, IsRefusedOrReadsBackTheSame) {
  check_property([] {
    std::optional<Endpoint> endpoint;
    try {
      endpoint = Endpoint::parse(text_from("a1.:[]-").substr(0, 8));
    } catch (const Failure&) {
      return;
    }
    RC_ASSERT(Endpoint::parse(endpoint->text()) == *endpoint);
  });
}

TEST(PairingCode, ReadsBackAndNeverTakesASlipForItself) {
  check_property([] {
    const PairingCode code{bytes_of_size(PairingCode::kPinSize), bytes_of_size(PairingCode::kSecretSize)};
    std::string text = code.text();
    RC_ASSERT(PairingCode::parse("\"" + text + "\"\r\n") == code);
    text.erase(*rc::gen::inRange<std::size_t>(0, 6), 1);
    RC_ASSERT_THROWS_AS(PairingCode::parse(text), Failure);
  });
}

TEST(Messages, ArriveWholeHoweverTheStreamIsCut) {
  check_property([](const std::vector<std::string>& bodies) {
    std::string stream;
    for (const std::string& body : bodies) stream += remote::encoded('x', body);
    const Pipe pipe;
    remote::MessageReader reader(pipe.reading.get());
    std::vector<std::string> arrived;
    for (std::string_view rest = stream; !rest.empty();) {
      const std::string_view piece = rest.substr(0, *rc::gen::inRange<std::size_t>(1, 200));
      rest.remove_prefix(piece.size());
      write_all(pipe.writing.get(), bytes_in(piece), "a pipe");
      reader.fill();
      while (const std::optional<remote::Message> message = reader.take()) arrived.push_back(message->body);
    }
    RC_ASSERT(arrived == bodies);
  });
}

TEST(SyncList, HoldsOnlyPathsThatStayInside) {
  check_property([](std::int64_t size, std::int64_t time) {
    const std::vector<syncing::Entry> entries{
        {text_from("a../").substr(0, 8), syncing::Entry::Type::kFile, 0640, size, time}};
    if (!syncing::stays_inside(entries[0].path)) {
      RC_ASSERT_THROWS_AS(syncing::entries_in(list_body(entries)), Failure);
      return;
    }
    RC_ASSERT(syncing::entries_in(list_body(entries)) == entries);
    const std::filesystem::path joined = std::filesystem::path("/copy") / entries[0].path;
    RC_ASSERT(joined.lexically_normal().string() == "/copy/" + entries[0].path);
  });
}

TEST(SyncList, IsRefusedWhenCutShort) {
  check_property([] {
    const std::vector<syncing::Entry> entries{{"a/b", syncing::Entry::Type::kLink, 0, 0, 0, text_from("ab/")}};
    const std::string body = list_body(entries);
    RC_ASSERT_THROWS_AS(syncing::entries_in(body.substr(0, *rc::gen::inRange<std::size_t>(0, body.size()))), Failure);
  });
}

TEST(SyncPatterns, ANameMatchesAsItDoesBehindTwoStars) {
  check_property([](bool is_folder) {
    const std::string name = "a" + text_from("ab*?").substr(0, 3);
    const std::string path = *rc::gen::element<std::string>("", "a/", "b/ab/") + "a" + text_from("ab").substr(0, 3);
    RC_ASSERT(syncing::Patterns({}, {name}, false).excludes(path, is_folder) ==
              syncing::Patterns({}, {"**/" + name}, false).excludes(path, is_folder));
  });
}

}  // namespace
}  // namespace warpsight
