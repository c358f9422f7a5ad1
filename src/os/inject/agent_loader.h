#pragma once

#include "os/inject/borrowed_thread.h"
#include "os/inject/inject.h"
#include "os/process/process.h"

namespace warpsight {

// Loads and starts the agent, on a thread that was made for it.
class AgentLoader {
 public:
  AgentLoader(const Process& process, pid_t id, BorrowedThread& thread, const AddressSpace& space,
              const CLibrary& library, Deadline deadline)
      : process_(process), id_(id), thread_(thread), space_(space), library_(library), deadline_(deadline) {}

  void load(const Installation& installation);

 private:
  BorrowedThread::Outcome call(std::string_view function, const std::vector<BorrowedThread::Argument>& arguments);
  std::uint64_t open_agent(const std::string& path);
  std::uint64_t open_copy_of_agent(const std::filesystem::path& agent);
  std::uint64_t copy_in(const std::filesystem::path& file);

  const Process& process_;
  pid_t id_;
  BorrowedThread& thread_;
  const AddressSpace& space_;
  const CLibrary& library_;
  Deadline deadline_;
  int loader_error_ = 0;
};

}  // namespace warpsight
