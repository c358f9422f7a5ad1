#include "os/inject/safe_point.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/failure.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/inject/borrowed_thread.h"
#include "os/inject/c_library.h"
#include "os/inject/unwind.h"
#include "os/process/process.h"

namespace warpsight {
namespace {

constexpr std::size_t kDeepestStack = 2048;
constexpr std::uint64_t kStackNeeded = 32 << 10;

struct SystemCall {
  std::uint64_t number = 0;
  std::array<std::uint64_t, 6> arguments{};
};

// Those that the kernel starts again with the time that is left, or that have no time limit and no signal mask.
bool is_plain_sleep(const SystemCall& call) {
  switch (call.number) {
    case SYS_futex: {
      const auto operation = call.arguments[1] & FUTEX_CMD_MASK & 0xffffffff;
      return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    }
    case SYS_ppoll: return call.arguments[3] == 0;
    case SYS_pselect6: return call.arguments[5] == 0;
    case SYS_epoll_wait: return static_cast<int>(call.arguments[3]) < 0;
    case SYS_rt_sigtimedwait: return call.arguments[2] == 0;
    case SYS_poll:
    case SYS_select:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_pause:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_read:
    case SYS_accept:
    case SYS_accept4: return true;
    default: return false;
  }
}

struct UnwoundFrame {
  const LoadedObject* object;
  std::uint64_t function;

  bool is_in(std::initializer_list<std::string_view> files) const {
    return std::ranges::any_of(files, [this](std::string_view file) { return object->file_name().starts_with(file); });
  }
  bool is(std::string_view name) const { return object->symbol(name) == function; }
  bool is_in_libc() const { return CLibrary::includes(*object); }
  bool is_in_driver() const { return is_in({"libcuda.so", "libcudadebugger.so", "libnvidia-"}); }
  bool is_in_sanitizer() const { return is_in({"libasan.so", "libclang_rt."}); }
};

// Innermost first, to the thread's very start.
std::vector<UnwoundFrame> stack_of(AddressSpace& space, const user_regs_struct& r) {
  std::optional<HostRegisters> registers{{{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                                           r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}}};
  std::vector<UnwoundFrame> frames;
  while (registers) {
    // Inside the call, or the system call, which may be the function's last instruction.
    const std::uint64_t pc = (*registers)[HostRegisters::kProgramCounter] - 1;
    const LoadedObject* object = space.object_at(pc);
    if (object == nullptr || object->unwind_table() == 0) fail("the code at {:#x} has no unwind data", pc);
    if (object->file_name().starts_with("ld-")) return {{object, 0}};
    const UnwindStep step = unwind_step(space.reader(), object->unwind_table(), pc, *registers);
    if (step.is_signal_frame) fail("it is in a signal handler");
    if (frames.size() == kDeepestStack) fail("it is too deep");
    frames.push_back({object, step.function});
    registers = step.caller;
  }
  return frames;
}

// glibc's own locks wait while a word is not 0. Conditions and semaphores wait on 0, or with a bit set.
bool waits_for_libc_lock(const SystemCall& call, const UnwoundFrame& innermost) {
  return call.number == SYS_futex && (call.arguments[1] & FUTEX_CMD_MASK & 0xffffffff) == FUTEX_WAIT &&
         static_cast<std::uint32_t>(call.arguments[2]) != 0 && !innermost.is("syscall");
}

// As by dl_iterate_phdr, pthread_once or fork's handlers, each of which holds a lock.
bool is_called_back_by_libc(std::span<const UnwoundFrame> frames) {
  frames = frames.first(frames.size() - 1);  // The main thread starts in the executable.
  while (!frames.empty() && frames.back().is_in_libc()) frames = frames.first(frames.size() - 1);
  while (!frames.empty() && frames.front().is_in_libc()) frames = frames.subspan(1);
  return std::ranges::any_of(frames, &UnwoundFrame::is_in_libc);
}

// A thread of the driver's own that waits for events. While the program spins in the driver, it may be the only one.
bool is_idle_driver_thread(std::span<const UnwoundFrame> frames) {
  return std::ranges::any_of(frames, [](const UnwoundFrame& frame) { return frame.is("poll"); }) &&
         std::ranges::all_of(frames, [](const UnwoundFrame& frame) {
           return frame.is_in_libc() || frame.is_in({"libcuda.so"}) || frame.is_in_sanitizer();
         });
}

std::optional<std::string> why_unsafe(std::span<const UnwoundFrame> frames, const SystemCall& call) {
  for (const UnwoundFrame& frame : frames) {
    if (frame.is_in({"ld-"})) return "is inside the loader";
    if (frame.is_in({"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc"})) return "is inside an allocator";
    for (const char* name :
         {"malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "fork", "exit"}) {
      if (frame.is(name)) return std::format("is inside {}", name);
    }
  }
  if (std::ranges::any_of(frames, &UnwoundFrame::is_in_driver) && !is_idle_driver_thread(frames))
    return "is inside the driver";
  if (waits_for_libc_lock(call, frames.front())) return "waits for a lock";
  if (is_called_back_by_libc(frames)) return "is in a callback from libc";
  return std::nullopt;
}

}  // namespace

bool sleeps_undisturbably(pid_t pid, pid_t thread) {
  // "7 0x7f10 0x2 0x64 0x0 0x0 0x0 SP PC", or "running".
  const std::string line = read_text(proc_path(pid, std::format("task/{}/syscall", thread))).value_or("");
  const std::vector<std::string_view> words = split(line, " ");
  SystemCall call;
  if (words.size() <= call.arguments.size()) return false;
  call.number = leading_number<std::uint64_t>(words[0]);
  for (std::size_t i = 0; i < call.arguments.size(); i++)
    call.arguments.at(i) = leading_number<std::uint64_t>(words[i + 1].substr(2), 16);
  return is_plain_sleep(call);
}

std::optional<std::string> why_unsafe(AddressSpace& space, const user_regs_struct& registers) {
  const SystemCall call{registers.orig_rax,
                        {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9}};
  if (!is_interrupted_sleep(registers) || !is_plain_sleep(call)) return "is busy";
  const Mapping* stack = space.mapping_at(registers.rsp);
  if (stack == nullptr || registers.rsp - stack->start < kStackNeeded) return "has too little stack left";
  try {
    return why_unsafe(stack_of(space, registers), call);
  } catch (const Failure& failure) {
    return std::format("has a stack that cannot be shown safe ({})", failure.what());
  }
}

}  // namespace warpsight
