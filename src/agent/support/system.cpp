#include "agent/support/system.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "agent/support/log.h"

namespace warpsight::agent {

Milliseconds now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000);
}

void nap() { poll(nullptr, 0, 2); }

bool start_thread(void (*body)(), const char* name) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto run = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(body)) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_started) {
    pthread_setname_np(thread, name);
    pthread_detach(thread);
  }
  return has_started;
}

void write_line(int descriptor, const char* text) {
  pollfd output{descriptor, POLLOUT, 0};
  if (poll(&output, 1, 1000) == 1 && output.revents == POLLOUT) dprintf(descriptor, "warpsight: %s\n", text);
}

void say(const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions): the agent has no std::format.
  std::array<char, 700> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  make_printable(text);
  write_log(LogLevel::kWarning, "%s", text.data());
  write_line(STDERR_FILENO, text.data());
}

void end_program(const char* why) {
  write_log(LogLevel::kError, "ending the program with SIGABRT");
  say("ending process %d: %s.", getpid(), why);
  std::signal(SIGABRT, SIG_DFL);
  std::abort();
}

void make_printable(std::span<char> text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c != 0 && (c < 0x20 || c >= 0x7f); }, '?');
}

long number_in(const char* text, long most) {
  char* end = nullptr;
  const long number = std::strtol(text, &end, 10);
  return end != text && *end == 0 && number >= 0 && number <= most ? number : -1;
}

long number_in_variable(const char* variable, long most, const char* what) {
  if (!is_set(variable)) return -1;
  const long number = number_in(std::getenv(variable), most);
  if (number < 0) say("%s must be %s; it is ignored.", variable, what);
  return number;
}

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0;
}

}  // namespace warpsight::agent
