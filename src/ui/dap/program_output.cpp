#include "ui/dap/program_output.h"

#include <fcntl.h>
#include <termios.h>

#include <bit>

#include "base/failure.h"
#include "base/subprocess.h"

namespace warpsight::dap {
namespace {

// Without a UTF-8 character whose end is still to come.
std::size_t finished_length(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(text.size(), 3); back++) {
    const std::size_t length = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (length != 1) return length > back ? text.size() - back : text.size();
  }
  return text.size();
}

}  // namespace

ProgramOutput::ProgramOutput(const char* category)
    : category_(category), our_end_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
  if (our_end_ && unlockpt(our_end()) == 0)
    program_end_ = Descriptor(open(ptsname(our_end()), O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios settings{};
  if (tcgetattr(program_end(), &settings) != 0) fail_errno("cannot make a terminal for the program's output");
  cfmakeraw(&settings);
  tcsetattr(program_end(), TCSANOW, &settings);
}

bool ProgramOutput::forward(Connection& editor) {
  const std::string more = read_available(our_end()).value_or("");
  unfinished_ += more;
  const std::size_t length = finished_length(unfinished_);
  editor.print(std::string_view(unfinished_).substr(0, length), category_);
  unfinished_.erase(0, length);
  return !more.empty();
}

// In a session of its own, since editors end an adapter's whole process group.
void ProgramOutput::discard_from_now_on() {
  Subprocess({"setsid", {"setsid", "-f", "cat"}, {our_end(), -1, -1}}).wait();
}

}  // namespace warpsight::dap
