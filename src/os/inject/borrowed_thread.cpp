#include "os/inject/borrowed_thread.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <csignal>
#include <thread>

#include "base/failure.h"

namespace warpsight {
namespace {

// The kernel's own codes for a system call that is to be started again.
constexpr std::int64_t kRestartCall = -512;
constexpr std::int64_t kRestartUnlessHandled = -514;
constexpr std::int64_t kRestartWithTimeLeft = -516;

constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr std::uint64_t kRedZone = 128;
constexpr std::uint64_t kSystemCallSize = 2;
constexpr std::uint64_t kDirectionFlag = 1 << 10;

constexpr std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }

// No handler runs in the middle of a call. The kernel would reset the handler of a blocked fault, so those stay open.
constexpr std::uint64_t kBlockedInCalls =
    ~(bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP) | bit_of(SIGSYS));

template <typename Address, typename Data>
void trace(__ptrace_request request, pid_t thread, Address address, Data data) {
  if (ptrace(request, thread, address, data) != 0) fail("ptrace failed: {}", error_text(errno));
}

user_regs_struct registers_of(pid_t thread) {
  user_regs_struct registers{};
  trace(PTRACE_GETREGS, thread, nullptr, &registers);
  return registers;
}

std::int64_t result_in(const user_regs_struct& registers) { return static_cast<std::int64_t>(registers.rax); }
bool is_entry(const user_regs_struct& registers) { return result_in(registers) == -ENOSYS; }

// Any stop makes these fail with EINTR, having done nothing.
bool fails_at_a_stop(std::uint64_t call) {
  constexpr std::uint64_t kEpollPwait2 = 441;
  constexpr auto kCalls = std::to_array<std::uint64_t>(
      {SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, SYS_io_getevents,
       SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg,
       SYS_accept, SYS_accept4});
  return std::ranges::count(kCalls, call) > 0;
}

// What rt_sigreturn reads. glibc's ucontext_t begins as the kernel's does.
struct SignalFrame {
  std::uint64_t return_address;
  ucontext_t context;
};

// The alternate signal stack is left empty, which the kernel refuses, and so keeps the thread's own.
SignalFrame frame_that_restarts(const user_regs_struct& r, std::uint64_t signal_mask, std::uint64_t floating_point) {
  SignalFrame frame{};
  // In the order of REG_R8 to REG_CSGSFS.
  const std::array values{r.r8,
                          r.r9,
                          r.r10,
                          r.r11,
                          r.r12,
                          r.r13,
                          r.r14,
                          r.r15,
                          r.rdi,
                          r.rsi,
                          r.rbp,
                          r.rbx,
                          r.rdx,
                          r.orig_rax,
                          r.rcx,
                          r.rsp,
                          r.rip - kSystemCallSize,
                          r.eflags,
                          r.cs | r.ss << 48};
  std::memcpy(static_cast<void*>(frame.context.uc_mcontext.gregs), values.data(), sizeof values);
  std::memcpy(static_cast<void*>(&frame.context.uc_mcontext.fpregs), &floating_point, sizeof floating_point);
  std::memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof signal_mask);
  return frame;
}

// Writes below a thread's stack, where a signal would.
class StackWriter {
 public:
  StackWriter(const AddressSpace& space, std::uint64_t stack_pointer) : space_(space), top_(stack_pointer - kRedZone) {}

  // The address is `misalignment` below a multiple of 64.
  std::uint64_t push(ByteView bytes, std::uint64_t misalignment = 0) {
    top_ = ((top_ - bytes.size()) & ~std::uint64_t{63}) - misalignment;
    space_.write(top_, bytes);
    return top_;
  }

 private:
  const AddressSpace& space_;
  std::uint64_t top_;
};

}  // namespace

bool is_interrupted_sleep(const user_regs_struct& registers) {
  const std::int64_t result = result_in(registers);
  return result == kRestartCall || result == kRestartUnlessHandled || result == kRestartWithTimeLeft;
}

// One that runs a call of ours cannot be detached here. The kernel lets it go when the tracing thread ends.
BorrowedThread::~BorrowedThread() {
  if (is_stopped_) ptrace(PTRACE_DETACH, id_, nullptr, static_cast<long>(signal_));
}

int BorrowedThread::next_stop(Deadline deadline) {
  int status = 0;
  pid_t changed = 0;
  while ((changed = waitpid(id_, &status, __WALL | WNOHANG)) == 0) {
    if (Clock::now() >= deadline) throw Late();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  if (changed < 0 || !WIFSTOPPED(status)) fail("it is ending");
  is_stopped_ = true;
  const bool is_signal = status >> 16 == 0 && WSTOPSIG(status) != kSystemCallStop;
  signal_ = is_signal ? WSTOPSIG(status) : 0;
  return status >> 8;
}

// False if a signal stopped it first.
bool BorrowedThread::interrupt(Deadline deadline) {
  trace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
  if (std::exchange(is_stopped_, false)) trace(PTRACE_CONT, id_, nullptr, nullptr);
  const bool is_our_stop = next_stop(deadline) == (SIGTRAP | PTRACE_EVENT_STOP << 8);
  is_entering_ = false;
  own_ = registers_of(id_);
  if (result_in(own_) == -EINTR && fails_at_a_stop(own_.orig_rax)) {
    own_.rax = kRestartUnlessHandled;
    trace(PTRACE_SETREGS, id_, nullptr, &own_);
  }
  return is_our_stop;
}

bool BorrowedThread::stop(Deadline deadline) {
  // With this option, a stop that we do not live to see leaves no SIGTRAP behind.
  if (ptrace(PTRACE_SEIZE, id_, nullptr, long{PTRACE_O_TRACESYSGOOD}) != 0) {
    if (errno == ESRCH) return false;
    throw Denied();
  }
  try {
    if (!interrupt(deadline)) return false;
    trace(PTRACE_SETOPTIONS, id_, nullptr, long{PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE});
    return true;
  } catch (const Failure&) {
    return false;
  }
}

// The thread stops at both the start and the end of a system call.
user_regs_struct BorrowedThread::next_system_call(Outcome& outcome, Deadline deadline) {
  for (int stop = 0; stop != kSystemCallStop;) {
    trace(PTRACE_SYSCALL, id_, nullptr, static_cast<long>(signal_));
    is_stopped_ = false;
    stop = next_stop(deadline);
    if (stop != (SIGTRAP | PTRACE_EVENT_CLONE << 8)) continue;
    unsigned long thread = 0;
    trace(PTRACE_GETEVENTMSG, id_, nullptr, &thread);
    outcome.new_thread = static_cast<pid_t>(thread);
  }
  const user_regs_struct registers = registers_of(id_);
  if (is_entry(registers)) return registers;
  outcome.last_result = result_in(registers);
  if (outcome.last_result < 0 && !is_interrupted_sleep(registers))
    outcome.last_error = static_cast<int>(-outcome.last_result);
  return registers;
}

void BorrowedThread::run_to(std::uint64_t system_call, Deadline deadline) {
  next_stop(deadline);
  trace(PTRACE_SETOPTIONS, id_, nullptr, long{PTRACE_O_TRACESYSGOOD});
  for (Outcome ignored; !is_entry(own_) || own_.orig_rax != system_call;) own_ = next_system_call(ignored, deadline);
  is_entering_ = true;
}

BorrowedThread::Outcome BorrowedThread::call(const AddressSpace& space, const CLibrary& library, std::uint64_t function,
                                             const std::vector<Argument>& arguments, Deadline deadline) {
  std::uint64_t signal_mask = 0;
  trace(PTRACE_GETSIGMASK, id_, sizeof signal_mask, &signal_mask);
  Bytes vector_state(64 << 10);
  iovec vector_place{vector_state.data(), vector_state.size()};
  trace(PTRACE_GETREGSET, id_, long{NT_X86_XSTATE}, &vector_place);
  const std::uint64_t errno_address = own_.fs_base + library.errno_offset().value_or(0);
  const Bytes own_errno = space.reader()(errno_address, library.errno_offset() ? sizeof(int) : 0);

  StackWriter stack(space, own_.rsp);
  user_regs_struct calling = own_;
  const std::array places{&calling.rdi, &calling.rsi, &calling.rdx, &calling.rcx};
  for (std::size_t i = 0; i < arguments.size(); i++) {
    const auto* text = std::get_if<std::string>(&arguments[i]);
    *places.at(i) = text != nullptr ? stack.push(bytes_in(*text + '\0')) : std::get<std::uint64_t>(arguments[i]);
  }
  // Without the marks in its last bytes the kernel reads the x87 and SSE state alone, and no more is live in a call.
  std::array<std::uint8_t, sizeof(user_fpregs_struct)> floating_point{};
  std::copy_n(vector_state.begin(), offsetof(user_fpregs_struct, padding), floating_point.begin());
  SignalFrame frame = frame_that_restarts(own_, signal_mask, stack.push(floating_point));
  frame.return_address = library.signal_return();
  calling.rsp = stack.push(bytes_of(frame), sizeof frame.return_address);
  calling.rip = function;
  calling.eflags &= ~kDirectionFlag;
  // A system call that has begun is replaced, not skipped: seccomp filters take a skipped one for an unknown one.
  calling.orig_rax = is_entering_ ? SYS_getpid : -1ULL;
  trace(PTRACE_SETREGS, id_, nullptr, &calling);
  trace(PTRACE_SETSIGMASK, id_, sizeof kBlockedInCalls, &kBlockedInCalls);

  Outcome outcome;
  for (user_regs_struct now{};
       !is_entry(now) || now.orig_rax != SYS_rt_sigreturn || now.rsp != calling.rsp + sizeof frame.return_address;) {
    now = next_system_call(outcome, deadline);
  }

  // In place of rt_sigreturn it begins its own system call again. The registers come last: until then the frame counts.
  space.write(errno_address, own_errno);
  trace(PTRACE_SETREGSET, id_, long{NT_X86_XSTATE}, &vector_place);
  trace(PTRACE_SETSIGMASK, id_, sizeof signal_mask, &signal_mask);
  if (result_in(own_) == kRestartWithTimeLeft) own_.orig_rax = SYS_restart_syscall;
  own_.rax = -ENOSYS;
  trace(PTRACE_SETREGS, id_, nullptr, &own_);
  is_entering_ = true;
  // A detach disturbs such a call as a stop does, so it has to fail now, while that can be undone.
  if (fails_at_a_stop(own_.orig_rax)) interrupt(deadline);
  return outcome;
}

}  // namespace warpsight
