#pragma once

#include "remote/link/messages.h"
#include "ui/console/console.h"

namespace warpsight::console {

// A console on the GPU's machine, whose prompt, history and source files are on the user's.
namespace relay {
// To the far console, whose input ends when the user leaves.
constexpr char kExecute = 'x';
constexpr char kComplete = 'c';
// From it.
constexpr char kEvent = 'e';  // A call of Output, as JSON.
constexpr char kReady = 'r';  // Fields: the completions; or else "1" or "0" for having worked, and for being done.
}  // namespace relay

class RelayedOutput final : public Output {
 public:
  RelayedOutput(int answers, bool is_json, std::vector<SourceFiles::Mapping> mappings, bool has_colour)
      : Output([](const std::string&, bool) {}, is_json, std::move(mappings), has_colour), answers_(answers) {}

  void page(const std::string& text) override;
  void source(const Frame& frame, std::uint32_t first, std::uint32_t last) override;
  void place(const Frame& frame, const std::function<std::string()>& header, bool with_header) override;
  void report(const Report& report) override;
  void field(const char* name, Json value) override;
  void error_page(const std::string& text) override;
  void use_json_once() override;
  void end_answer(std::string_view command) override;

 private:
  void send(const Json& event) const;
  Json source_of(const Frame& frame, std::uint32_t first, std::uint32_t last);

  int answers_;
};

// Makes the call that an event stands for. It fails as that call does.
void replay(std::string_view event, Output& output);

// Obeys the client until it leaves. With `is_watched`, it says at once when the program ends.
void obey_client(Console& console, int input, int answers, bool is_watched,
                 const std::function<bool(std::string_view)>& execute);

}  // namespace warpsight::console
