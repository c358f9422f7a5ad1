#include "ui/dap/relay.h"

#include <unistd.h>

#include <csignal>

#include "base/pipes.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "ui/dap/configuration.h"
#include "ui/dap/source_paths.h"

namespace warpsight::dap {
namespace {

constexpr std::size_t kLargestReply = 256 << 20;
constexpr std::size_t kMostReplyParts = 2'000'000;
constexpr std::size_t kLongestComplaint = 4096;
// For the other side to detach, once the editor has gone.
constexpr std::chrono::seconds kFarewell{10};

class Relay {
 public:
  Relay(Connection& editor, const Options& options, const Request& start) : editor_(editor) {
    const Configuration given{Fields(start.arguments)};
    if (!given.log_file.empty()) editor.start_log(given.log_file, start);
    mappings_ = given.source_map;
    programs_ = {mappings_, {}};
    mappings_.insert(mappings_.end(), options.source_maps.begin(), options.source_maps.end());
    paths_ = {mappings_, given.source_folders};
    host_ = given.need<std::string>("host");
  }

  bool run(const Request& greeting, const Request& start) {
    const Request far_start = as_seen_there(start);
    Subprocess child({"/proc/self/exe",
                      {"warpsight", "dap", "--host=" + host_},
                      {requests_.reading.get(), replies_.writing.get(), complaints_.writing.get()}});
    requests_.reading = {};
    replies_.writing = {};
    complaints_.writing = {};
    stop_blocking(requests_.writing.get());
    unsent_ = framed(message_of(greeting));
    forward(far_start);
    while (exchange()) continue;
    requests_.writing = {};
    if (!child.wait_until(Clock::now() + kFarewell)) child.signal(SIGTERM);
    if (!has_disconnected_) explain_loss();
    return has_disconnected_;
  }

 private:
  // The editor's files are read here, and its paths become the host's.
  Request as_seen_there(Request start) const {
    const Fields given(start.arguments);
    Json changes{{"editorIsRemote", true}, {"sourceFileMap", Json::object()}};
    for (const SourceFiles::Mapping& mapping : mappings_)
      changes["sourceFileMap"].emplace(mapping.built_in, mapping.found_in);
    for (const char* name : {"program", "cwd"}) {
      if (const auto path = given.maybe<std::string>(name)) changes[name] = programs_.unmapped(*path);
    }
    for (const auto& [name, value] : start.command == "launch" ? environment_in(given) : EnvironmentChanges())
      changes["environment"][name] = value;
    for (const char* name : {"host", "logFile", "envFile", "env"}) start.arguments.erase(name);
    start.arguments.update(changes);
    return start;
  }

  void forward(Request request) {
    if (const auto source = request.arguments.find("source");
        source != request.arguments.end() && source->contains("path") && source->at("path").is_string())
      (*source)["adapterData"] = {{"size", size_of_file(source->at("path").get<std::string>())}};
    unsent_ += framed(message_of(request));
    unanswered_[request.seq] = {request.seq, request.command};
  }

  void use_local_sources(Json& part) {
    if (!part.is_structured()) return;
    if (const auto data = part.find("adapterData"); data != part.end()) {
      const Fields facts(*data);
      const CompiledFile file{facts.need<std::string>("compiledAs"), facts.maybe<std::uint64_t>("size")};
      // The host's copy is better than one here that has changed.
      const std::optional<Json> local = paths_.find(file);
      if (local && !(local->contains("origin") && part.contains("sourceReference"))) part = *local;
      return;
    }
    for (Json& inner : part) use_local_sources(inner);
  }

  void deliver(Json message) {
    const Fields fields(message);
    if (const auto answered = fields.maybe<std::int32_t>("request_seq")) {
      if (unanswered_.erase(*answered) == 0 && fields.get<std::string>("command") == "initialize") return;
      has_disconnected_ |= fields.get<std::string>("command") == "disconnect";
    }
    if (fields.get<std::string>("event") == "process") message["body"]["isLocalProcess"] = false;
    use_local_sources(message);
    editor_.send(std::move(message));
  }

  // False when it is over. Neither side is ever waited for, so neither can block the other.
  bool exchange() {
    for (Request& request : std::exchange(editor_.requests, {})) forward(std::move(request));
    const ssize_t sent = unsent_.empty() ? 0 : write(requests_.writing.get(), unsent_.data(), unsent_.size());
    unsent_.erase(0, std::max<ssize_t>(sent, 0));
    if (!editor_.is_open()) return false;
    editor_.take_in(std::chrono::milliseconds(unsent_.empty() ? 200 : 1),
                    std::array{replies_.reading.get(), complaints_.reading.get()});
    hear_complaints();
    const std::optional<std::string> bytes = read_available(replies_.reading.get());
    framing_.add(bytes.value_or(""));
    try {
      while (const std::optional<std::string> text = framing_.next()) deliver(parse_message(*text, kMostReplyParts));
    } catch (const std::exception& error) {
      complaint_ = error.what();
      return false;
    }
    return bytes && !has_disconnected_;
  }

  void hear_complaints() {
    const std::optional<std::string> more = complaints_.reading ? read_available(complaints_.reading.get()) : "";
    if (!more) complaints_.reading = {};
    complaint_ = (complaint_ + more.value_or("")).substr(0, kLongestComplaint);
  }

  void explain_loss() {
    hear_complaints();
    const std::string why =
        std::format("the session on {} has ended: {}", printable(host_),
                    complaint_.empty() ? "the connection was lost" : printable(trimmed(complaint_)));
    for (const auto& [seq, request] : unanswered_) editor_.refuse(request, why);
    if (unanswered_.empty()) editor_.print(why + "\n", "important");
    editor_.event("terminated");
  }

  Connection& editor_;
  std::string host_;
  std::vector<SourceFiles::Mapping> mappings_;
  SourcePaths programs_;
  SourcePaths paths_;
  Pipe requests_;
  Pipe replies_;
  Pipe complaints_;
  Framing framing_{kLargestReply};
  std::string unsent_;
  std::string complaint_;
  std::map<std::int32_t, Request> unanswered_;
  bool has_disconnected_ = false;
};

}  // namespace

bool is_for_another_host(const Request& request) {
  const Json* host = Fields(request.arguments).find("host");
  return (request.command == "launch" || request.command == "attach") && host != nullptr &&
         !(host->is_string() && host->get_ref<const std::string&>().empty());
}

bool relay(Connection& editor, const Options& options, const Request& greeting, const Request& start) {
  try {
    return Relay(editor, options, start).run(greeting, start);
  } catch (const Failure& failure) {
    editor.refuse(start, failure.what());
    return false;
  }
}

}  // namespace warpsight::dap
