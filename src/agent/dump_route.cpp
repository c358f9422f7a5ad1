#include "agent/dump_route.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/fault_policy.h"
#include "agent/helper.h"
#include "agent/imports.h"
#include "agent/system.h"

namespace warpsight::agent {
namespace {

// No such file can be made, so nothing is left behind if the driver ever opens it past us.
constexpr std::string_view kDumpPath = "/dev/null/warpsight.core";

constexpr Milliseconds kStartPatience = 10'000;
constexpr Milliseconds kDumpPatience = 60'000;
constexpr Milliseconds kReportPatience = 30'000;
constexpr Milliseconds kDriverPatience = 5'000;

// It counts against the program's memory limit.
constexpr std::uint64_t kLargestDump = std::uint64_t{4} << 30;

enum class Stage : std::uint8_t { kNone, kNoticed, kWriting, kClosed, kUsersOwn };

constinit std::atomic<Stage> stage = Stage::kNone;
constinit std::atomic<Milliseconds> deadline = 0;
constinit std::atomic<bool> has_program_seen_error = false;  // It may have reset its device since.

// Set up when the fault is noticed, and from then on only for the driver's writing thread.
struct Dump {
  int memory = -1;
  int report_link = -1;
  FILE* file = nullptr;
  std::uint64_t written = 0;
  std::uint64_t table_offset = 0;
  std::uint64_t size = 0;  // 0 until it is known.
  bool is_finished = false;
};
constinit Dump dump;

void abandon(const char* why) {
  dump.is_finished = true;
  say("process %d had a GPU fault, but there is no report: %s.", getpid(), why);
}

bool has_error() { return has_program_seen_error || has_failed_context_within(kDriverPatience / 10); }

// The outcome of the failed write is undocumented, so it is checked. This thread never calls the driver.
void supervise() {
  if (!wait_for(kStartPatience, [] { return stage != Stage::kNoticed; }) && has_error()) {
    on_error_delivered();
  }
  while (stage == Stage::kNoticed || stage == Stage::kWriting) {
    if (now() >= deadline + kDriverPatience) end_program("the driver did not finish its dump of a GPU fault in time");
    nap();
  }
  if (stage == Stage::kClosed && !wait_for(kDriverPatience, has_error)) {
    end_program("it had a GPU fault, but the driver would let it go on as if its kernel had succeeded");
  }
  forget_dump();
}

// The report starts now, so that it is ready when the dump is.
void notice_fault() {
  if (Stage none = Stage::kNone; !stage.compare_exchange_strong(none, Stage::kNoticed)) return;
  deadline = now() + kDumpPatience;
  has_program_seen_error = false;
  dump = {memfd_create("warpsight-dump", MFD_CLOEXEC)};
  if (dump.memory >= 0) dump.report_link = start_fault_report(dump.memory);
  if (!start_thread(supervise, "warpsight-dump"))
    end_program("it had a GPU fault, and no thread could be started to report it");
}

void report() {
  dump.is_finished = true;
  deadline = now() + kReportPatience;
  std::fflush(dump.file);
  if (send(dump.report_link, "!", 1, MSG_NOSIGNAL) != 1) return;
  pollfd done{dump.report_link, POLLIN, 0};
  if (!wait_for(kReportPatience, [&done] { return poll(&done, 1, 0) > 0; }))
    say("the report of a GPU fault is late; the program goes on.");
}

// The ELF header comes first, and the section table last.
void learn_size(const void* data, std::size_t size) {
  if (dump.written == 0 && size >= sizeof(Elf64_Ehdr)) {
    Elf64_Ehdr header;
    std::memcpy(&header, data, sizeof header);
    dump.table_offset = header.e_shoff;
    if (header.e_shnum != 0) dump.size = header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr));
  } else if (dump.size == 0 && dump.written == dump.table_offset && size >= sizeof(Elf64_Shdr)) {
    Elf64_Shdr first;
    std::memcpy(&first, data, sizeof first);
    dump.size = dump.table_offset + (first.sh_size * sizeof(Elf64_Shdr));
  }
}

FILE* driver_fopen(const char* path, const char* mode) {
  if (path != kDumpPath) {
    // The program has asked for a dump of its own since we asked for ours, and that one wins.
    if (*mode == 'w' && stage == Stage::kNoticed) stage = Stage::kUsersOwn;
    return std::fopen(path, mode);
  }
  notice_fault();
  dump.file = fdopen(fcntl(dump.memory, F_DUPFD_CLOEXEC, 0), mode);
  if (dump.file == nullptr) abandon("no file in memory could be made for its dump");
  stage = dump.file != nullptr ? Stage::kWriting : Stage::kClosed;
  return dump.file;
}

std::size_t driver_fwrite(const void* data, std::size_t size, std::size_t count, FILE* file) {
  const std::string_view bytes(static_cast<const char*>(data), size * count);
  if (file == stderr && is_dumping() && bytes.starts_with("Starting GPU coredump generation")) return count;
  if (file != dump.file || bytes.empty()) return std::fwrite(data, size, count, file);
  if (dump.is_finished) return 0;
  learn_size(data, bytes.size());
  dump.written += bytes.size();
  if (now() >= deadline) {
    abandon("the driver's dump took too long");
  } else if (dump.table_offset > kLargestDump) {
    abandon("its dump would take over 4 GiB of memory; --on-fault hold needs no dump");
  } else if (std::fwrite(data, size, count, file) != count) {
    abandon(std::strerror(errno));
  } else if (dump.size != 0 && dump.written >= dump.size) {
    report();
  }
  return dump.is_finished ? 0 : count;
}

int driver_fclose(FILE* file) {
  if (file != dump.file) return std::fclose(file);
  if (!dump.is_finished) report();
  dump.file = nullptr;
  stage = Stage::kClosed;
  return std::fclose(file);
}

template <typename Value>
bool set_attribute(int attribute, Value* value, std::size_t size) {
  return call_driver("cuCoredumpSetAttributeGlobal", attribute, value, &size) == kSuccess;
}

}  // namespace

bool arm_dump() {
  constexpr int kOnException = 1;
  constexpr int kFile = 5;
  constexpr int kFlags = 7;
  // No unrelocated images, global memory or constant banks. Skipping only one of the last two cuts dumps short.
  unsigned flags = 1 | 2 | 32;
  bool is_on = true;
  return set_attribute(kFlags, &flags, sizeof flags) && set_attribute(kFile, kDumpPath.data(), kDumpPath.size() + 1) &&
         set_attribute(kOnException, &is_on, sizeof is_on);
}

void on_tool_library_loaded(void* library) {
  link_map* map = nullptr;
  if (fault_policy() != protocol::OnFault::kReport || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0)
    return;
  // cuda-gdb's attach loads the same library.
  if (std::strstr(map->l_name, "libcudadebugger") == nullptr || read_driver_variable("cudbgApiClientPid") != 0) return;
  const bool is_redirected = redirect_import(library, "fopen", reinterpret_cast<void*>(driver_fopen)) &&
                             redirect_import(library, "fwrite", reinterpret_cast<void*>(driver_fwrite)) &&
                             redirect_import(library, "fclose", reinterpret_cast<void*>(driver_fclose));
  if (!is_redirected)
    end_program("it had a GPU fault, and this driver writes its dumps in a way that warpsight does not know");
  notice_fault();
}

void on_error_delivered() {
  has_program_seen_error = true;
  if (Stage noticed = Stage::kNoticed; !stage.compare_exchange_strong(noticed, Stage::kClosed)) return;
  abandon("the driver gave up its dump; --on-fault hold needs none");
}

bool is_dumping() { return stage != Stage::kNone; }

void forget_dump() {
  for (const int descriptor : {std::exchange(dump.memory, -1), std::exchange(dump.report_link, -1)}) {
    if (descriptor >= 0) close(descriptor);
  }
  stage = Stage::kNone;
}

}  // namespace warpsight::agent
