#pragma once

#include <pthread.h>

#include <cstdint>
#include <span>

namespace warpsight::agent {

using Milliseconds = std::int64_t;

Milliseconds now();
void nap();

// Polls until `is_done()`; false if `timeout` ran out. Only for the rare paths after a fault.
template <typename Condition>
bool wait_for(Milliseconds timeout, Condition is_done) {
  for (const Milliseconds end = now() + timeout; !is_done(); nap()) {
    if (now() >= end) return false;
  }
  return true;
}

// The thread is detached and blocks every signal.
bool start_thread(void (*body)(), const char* name);

void make_printable(std::span<char> text);

// "warpsight: TEXT". It gives up if nobody reads.
void write_line(int descriptor, const char* text);

// One line on the program's standard error, and in the log.
[[gnu::format(printf, 1, 2)]] void say(const char* format, ...);

// Ends the program with SIGABRT, whatever its handlers.
[[noreturn]] void end_program(const char* why);

// -1 unless the text is a number from 0 to `most`.
long number_in(const char* text, long most);
// The same for a variable. One that is set to anything else is reported, as not being `what`.
long number_in_variable(const char* variable, long most, const char* what);

// True if the variable is set and not empty.
bool is_set(const char* variable);

class Mutex {
 public:
  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

}  // namespace warpsight::agent
