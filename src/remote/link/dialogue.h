#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace warpsight::remote {

// What a client and `warpsight serve` say to each other, over TLS or ssh alike. docs/architecture.md has the order.
constexpr std::string_view kGreeting = "warpsight-serve";  // A line, since a login script may print others before it.
constexpr int kRemoteProtocol = 1;

namespace kind {
// These three keep their form in every version, so that a mismatch can always be explained.
constexpr char kHello = 'H';    // Fields: the protocol and the release.
constexpr char kRefusal = 'N';  // Text for the user.
constexpr char kPair = 'P';     // Fields: the secret and the client's name. The answer's one field is the role.
constexpr char kBeat = 'B';
// From the client.
constexpr char kRequest = 'R';  // Fields: the folder, the traits, and the command's words.
constexpr char kInput = '0';    // Empty at its end.
constexpr char kSignal = 'S';
// To the client.
constexpr char kOutput = '1';
constexpr char kErrors = '2';
constexpr char kAnswers = '3';
constexpr char kInputTaken = 'T';  // A count of bytes.
constexpr char kExit = 'X';        // The wait status.
}  // namespace kind

constexpr std::chrono::seconds kHandshakeTimeout{10};
constexpr std::chrono::seconds kBeatInterval{3};
constexpr std::chrono::seconds kSilenceLimit{10};
// Input that a command has not read yet. With a bound, beats and signals never queue behind it.
constexpr std::size_t kInputWindow = 4 << 20;

// A served command finds its traits, with commas between, in this variable.
constexpr const char* kTraitsVariable = "WARPSIGHT_SERVED";
constexpr int kAnswersDescriptor = 3;

namespace trait {
constexpr std::string_view kServed = "served";
constexpr std::string_view kReportsOnly = "reports-only";
constexpr std::string_view kTerminal = "terminal";
constexpr std::string_view kColour = "colour";
// The client draws the answers, or saves the file, which it gets on a descriptor of their own.
constexpr std::string_view kRelayed = "relayed";
}  // namespace trait

struct CommandRequest {
  std::vector<std::string> words;  // After "warpsight".
  std::string folder;              // Relative to the home folder there.
  std::string traits;
};

// Of a command's name.
bool is_served(std::string_view command);
bool only_reads(std::string_view command);

std::string hello_body();

// Fails if the other side's hello has another protocol. Returns its release.
std::string check_hello(std::string_view body, std::string_view other_side);

std::string_view own_release();

}  // namespace warpsight::remote
