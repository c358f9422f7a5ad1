// deny_ptrace UID COMMAND...: runs COMMAND as that user, with every system call that reaches into another process
// refused, as in a locked-down container.
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  constexpr unsigned kPidfdGetfd = 438;
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call :
       {unsigned{SYS_ptrace}, unsigned{SYS_process_vm_readv}, unsigned{SYS_process_vm_writev}, kPidfdGetfd}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  const auto user = static_cast<uid_t>(std::strtoul(argv[1], nullptr, 10));
  const bool is_that_user = user == getuid() || (setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0);
  if (is_that_user && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    execvp(argv[2], argv + 2);
  }
  std::perror("deny_ptrace");
  return 126;
}
