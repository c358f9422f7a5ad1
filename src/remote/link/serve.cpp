#include "remote/link/serve.h"

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "remote/link/pairings.h"
#include "remote/link/served_command.h"
#include "remote/link/tls_link.h"

namespace warpsight::remote {
namespace {

constexpr std::size_t kLargestStrangersMessage = 1024;

class Visit {
 public:
  Visit(int from_client, int to_client, Deadline deadline)
      : reader_(from_client, kLargestStrangersMessage), to_client_(to_client), deadline_(deadline) {
    write_all(to_client_, bytes_in(std::string(kGreeting) + "\n"), "the greeting");
  }

  Message next() {
    std::optional<Message> message = reader_.next(deadline_);
    if (!message) fail("it hung up without a request");
    return std::move(*message);
  }

  // Closing at once could drop the answer before the client has read it.
  void conclude(char kind, std::string_view body) {
    send_message(to_client_, kind, body);
    wait_until_ready(reader_.descriptor(), POLLRDHUP, std::min(deadline_, Clock::now() + kBeatInterval));
  }

  CommandRequest read_request(const Message& hello, bool reports_only) {
    if (hello.kind != kind::kHello) fail("it did not begin with a hello");
    send_message(to_client_, kind::kHello, hello_body());
    check_hello(hello.body, "the client");
    reader_.set_limit(kLargestMessage);
    const Message message = next();
    if (message.kind != kind::kRequest) fail("it sent no request");
    const std::vector<std::string> fields = fields_of(message.body, 3);
    CommandRequest request{
        {fields.begin() + 2, fields.end()}, fields[0], std::format("{},{}", trait::kServed, fields[1])};
    const std::string& command = request.words.front();
    if (!is_served(command)) fail("version {} serves no command '{}'", own_release(), command.substr(0, 40));
    if (reports_only && !only_reads(command))
      fail(
          "this client is paired for reports only, and may run ps, report, doctor and job report; pair it again for "
          "more");
    if (reports_only) request.traits += std::format(",{}", trait::kReportsOnly);
    return request;
  }

  void serve(const Message& hello, bool reports_only, const ConnectionLog& log, const std::function<bool()>& is_allowed,
             std::optional<ServedCommand>& command) {
    try {
      const CommandRequest request = read_request(hello, reports_only);
      log("runs " + request.words.front());
      command.emplace(request);
    } catch (const Failure& failure) {
      log(std::format("refused: {}", failure.what()));
      return conclude(kind::kRefusal, failure.what());
    }
    log("closed: " + command->carry(reader_, to_client_, is_allowed));
  }

 private:
  MessageReader reader_;
  int to_client_;
  Deadline deadline_;
};

void pair_client(Visit& visit, const Message& message, const std::string& fingerprint, const ConnectionLog& log) {
  const std::vector<std::string> fields = fields_of(message.body, 2);
  const std::optional<PairedClient> client = accept_invitation(fields[0], fingerprint, fields[1]);
  if (!client) {
    log("refused: its pairing code is unknown, used or expired");
    return visit.conclude(kind::kRefusal,
                          "that code has been used, or has expired; 'warpsight pair' on the target makes another");
  }
  log(std::format("paired as {}{}", client->name, client->reports_only ? ", for reports only" : ""));
  visit.conclude(kind::kPair,
                 joined_fields(std::array{std::string(client->reports_only ? trait::kReportsOnly : "full")}));
}

template <typename Meet>
void serve_and_outlive(const ConnectionLog& log, Meet meet, const std::function<void()>& close_link) {
  for (const int ignored : {SIGPIPE, SIGHUP}) std::signal(ignored, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  std::optional<ServedCommand> command;
  try {
    meet(command);
  } catch (const Failure& failure) {
    log(std::format("dropped: {}", failure.what()));
  }
  close_link();
  if (command) command->outlive_link();
}

}  // namespace

void serve_over_ssh() {
  const ConnectionLog log = [](std::string_view line) { write_log(LogLevel::kInfo, "through ssh: {}", line); };
  const auto meet = [&log](std::optional<ServedCommand>& command) {
    Visit visit(STDIN_FILENO, STDOUT_FILENO, Clock::now() + kHandshakeTimeout);
    visit.serve(visit.next(), false, log, [] { return true; }, command);
  };
  serve_and_outlive(log, meet, [] {
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  });
}

void serve_over_tls(const ConnectionLog& monitors_log) {
  const Deadline deadline = Clock::now() + kHandshakeTimeout;
  Descriptor progress(kProgressDescriptor);
  fcntl(progress.get(), F_SETFD, FD_CLOEXEC);
  std::string who = peer_address(STDIN_FILENO);
  const ConnectionLog log = [&](std::string_view line) { monitors_log(std::format("{} {}", who, line)); };
  const auto meet = [&](std::optional<ServedCommand>& command) {
    const TlsLink link(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), deadline);
    const std::string& fingerprint = link.peer_fingerprint();
    who += std::format(" [{}]", fingerprint.substr(0, kShortFingerprint));
    Visit visit(link.socket(), link.socket(), deadline);
    const Message first = visit.next();
    if (first.kind == kind::kPair) return pair_client(visit, first, fingerprint, log);
    const std::optional<PairedClient> client = find_client(fingerprint);
    if (!client) {
      log("refused: it is not paired");
      return visit.conclude(kind::kRefusal,
                            "this client is not paired, or has been revoked; run 'warpsight pair' on the target, and "
                            "then the command that it prints");
    }
    who += " " + client->name;
    std::ignore = write(progress.get(), "k", 1);
    const auto is_allowed = [&] {
      const std::optional<PairedClient> now = find_client(fingerprint);
      return now && (!now->reports_only || client->reports_only);
    };
    visit.serve(first, client->reports_only, log, is_allowed, command);
  };
  serve_and_outlive(log, meet, [&progress] {
    shutdown(STDIN_FILENO, SHUT_RDWR);
    progress = Descriptor();
  });
}

}  // namespace warpsight::remote
