#include "ui/remote_console/relay.h"

#include <array>

#include "core/render/quoted_report.h"

namespace warpsight::console {
namespace {

constexpr std::chrono::milliseconds kLookInterval{200};

Frame offered_frame(const Json& source, Output& output) {
  output.sources().offer(source.at("quotes").get<SourceFiles::Quotes>());
  Frame frame;
  source.at("file").get_to(frame.file);
  source.at("line").get_to(frame.line);
  source.at("file_size").get_to(frame.file_size);
  source.at("library").get_to(frame.library);
  return frame;
}

}  // namespace

void RelayedOutput::send(const Json& event) const {
  remote::send_message(answers_, relay::kEvent, event.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json RelayedOutput::source_of(const Frame& frame, std::uint32_t first, std::uint32_t last) {
  SourceFiles::Quotes quotes;
  sources().quote(frame, first, last, quotes);
  return {{"file", frame.file},
          {"line", frame.line},
          {"file_size", frame.file_size},
          {"library", frame.library},
          {"quotes", quotes}};
}

void RelayedOutput::page(const std::string& text) { send({"page", text}); }
void RelayedOutput::error_page(const std::string& text) { send({"error", text}); }
void RelayedOutput::report(const Report& report) { send({"report", quoted_report(report, sources())}); }
void RelayedOutput::field(const char* name, Json value) { send(Json::array({"field", name, std::move(value)})); }

void RelayedOutput::source(const Frame& frame, std::uint32_t first, std::uint32_t last) {
  send({"source", source_of(frame, first, last), first, last});
}

void RelayedOutput::place(const Frame& frame, const std::function<std::string()>& header, bool with_header) {
  const std::uint32_t line = frame.line.value_or(0);
  send({"place", source_of(frame, line, line), header(), with_header});
}

void RelayedOutput::use_json_once() {
  Output::use_json_once();
  send(Json::array({"json-once"}));
}

void RelayedOutput::end_answer(std::string_view command) {
  Output::end_answer(command);
  send({"end", command});
}

void replay(std::string_view event, Output& output) {
  const Json call = Json::parse(event);
  const std::string name = call.at(0);
  if (name == "page") output.page(call.at(1));
  if (name == "error") output.error_page(call.at(1));
  if (name == "report") output.report(read_quoted_report(call.at(1).get<std::string>(), output.sources()));
  if (name == "field") output.field(call.at(1).get<std::string>().c_str(), call.at(2));
  if (name == "source") output.source(offered_frame(call.at(1), output), call.at(2), call.at(3));
  if (name == "place")
    output.place(offered_frame(call.at(1), output), [&call] { return call.at(2).get<std::string>(); }, call.at(3));
  if (name == "json-once") output.use_json_once();
  if (name == "end") output.end_answer(call.at(1).get<std::string>());
}

void obey_client(Console& console, int input, int answers, bool is_watched,
                 const std::function<bool(std::string_view)>& execute) {
  const auto say_ready = [&](bool has_worked) {
    const std::array<std::string, 2> flags{has_worked ? "1" : "0", console.is_done ? "1" : "0"};
    remote::send_message(answers, relay::kReady, remote::joined_fields(flags));
  };
  say_ready(true);
  for (remote::MessageReader reader(input);;) {
    try {
      const std::optional<remote::Message> message =
          reader.next(is_watched ? Clock::now() + kLookInterval : Deadline::max());
      if (!message) return;
      if (message->kind == relay::kExecute) say_ready(execute(message->body));
      if (message->kind == relay::kComplete)
        remote::send_message(answers, relay::kReady, remote::joined_fields(console.completions(message->body)));
    } catch (const remote::MessageReader::Silence&) {
      console.notice_ending();
    }
  }
}

}  // namespace warpsight::console
