#include "client/doctor/self_test.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/protocol/environment.h"
#include "base/pipes.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "client/doctor/test_program.h"
#include "client/target/open_target.h"
#include "os/process/machine.h"

namespace warpsight {
namespace {

constexpr std::chrono::seconds kTimeout{30};
constexpr int kOldestGpu = 75;
constexpr int kNewestGpu = 120;

class TestProgram {
 public:
  explicit TestProgram(Variables variables)
      : process_({"/proc/self/exe",
                  {"warpsight", "test-program"},
                  {input_.reading.get(), output_.writing.get(), -1},
                  std::move(variables)}) {
    input_.reading = {};
    output_.writing = {};
  }
  TestProgram(const TestProgram&) = delete;
  TestProgram& operator=(const TestProgram&) = delete;

  ~TestProgram() {
    let_kernel_end();
    if (!process_.wait_until(Clock::now() + std::chrono::seconds(5))) process_.signal(SIGKILL);
  }

  // Fails unless its next step works.
  TestProgress next_step() const {
    const std::optional<std::string> line = read_line(output_.reading.get(), Clock::now() + kTimeout);
    if (!line) fail("the test program died, or was silent for {} s", kTimeout.count());
    auto progress = nlohmann::json::parse(*line).get<TestProgress>();
    if (!progress.error.empty()) throw Failure(progress.error);
    return progress;
  }

  void let_kernel_end() { input_.writing = {}; }
  pid_t pid() const { return process_.pid(); }

 private:
  Pipe input_;
  Pipe output_;
  Subprocess process_;
};

Check check_visibility(std::size_t gpus) {
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return Check::ok("visible-devices", "CUDA_VISIBLE_DEVICES is not set");
  const std::string text = std::format("CUDA_VISIBLE_DEVICES={} leaves {}", shell_quoted(chosen), counted(gpus, "GPU"));
  if (gpus > 0) return Check::ok("visible-devices", text);
  return Check::failed("visible-devices",
                       {reason::kGpusHidden, text, "run 'unset CUDA_VISIBLE_DEVICES', or choose from 'nvidia-smi -L'"});
}

Check check_gpu(std::size_t number, const GpuFacts& gpu) {
  const std::string name = std::format("GPU {} ({}, sm_{})", number, gpu.name, gpu.architecture);
  if (gpu.has_watchdog) return Check::warning("gpu", watchdog_obstacle(name));
  if (gpu.architecture >= kOldestGpu && gpu.architecture <= kNewestGpu)
    return Check::ok("gpu", name + " has no watchdog");
  return Check::warning(
      "gpu", {reason::kGpuGeneration,
              std::format("{} is outside sm_{} to sm_{}, whose code warpsight knows", name, kOldestGpu, kNewestGpu),
              "check what it reports against 'cuda-gdb -p PID'"});
}

Checks without_gpus(const std::string& error) {
  const Check attach = Check::skipped("attach", "there is no GPU to try it on");
  if (error.ends_with("CUDA_ERROR_NO_DEVICE") || error.ends_with("CUDA_ERROR_INVALID_DEVICE")) {
    if (Check hidden = check_visibility(0); hidden.obstacle) return {hidden, attach};
  }
  return {Check::failed("gpu", {reason::kNoGpu, "CUDA does not start: " + error, "see what 'nvidia-smi' says"}),
          attach};
}

Check try_attach(TestProgram& program) {
  try {
    program.next_step();
    const Clock::time_point start = Clock::now();
    OpenTarget target(std::to_string(program.pid()), kTimeout, CallerDetail::kSampledIfMany);
    Disassembler disassembler;
    target.read_for_report(disassembler);
    target.let_go();
    const Report report = target.report();
    const std::chrono::duration<double> time = Clock::now() - start;
    if (report.kernels.empty()) fail("its running kernel was not seen");
    program.let_kernel_end();
    program.next_step();
    return Check::ok("attach", std::format("found the kernel {} of a test program in {:.2f} s, and the program went on",
                                           report.kernels.front().name.value_or("?"), time.count()));
  } catch (const std::exception& error) {
    return Check::failed("attach",
                         {reason::kSelfTestFailed, std::format("an attach to a test program failed: {}", error.what()),
                          "for a bug report, run 'warpsight doctor --log trace --bundle FILE'"});
  }
}

}  // namespace

Checks check_gpus_and_attach(Variables agent_variables, bool may_attach) {
  agent_variables.insert(agent_variables.end(),
                         {{protocol::kOnFaultVariable, "off"}, {protocol::kWaitForDebuggerVariable, ""}});
  TestProgram program(std::move(agent_variables));
  std::vector<GpuFacts> gpus;
  try {
    gpus = program.next_step().gpus;
  } catch (const std::exception& error) {
    return without_gpus(error.what());
  }
  if (gpus.empty()) return without_gpus("CUDA_ERROR_NO_DEVICE");
  Checks checks{check_visibility(gpus.size())};
  for (std::size_t number = 0; number < gpus.size(); number++) checks.push_back(check_gpu(number, gpus[number]));
  if (std::ranges::all_of(gpus, &GpuFacts::has_watchdog)) {
    checks.push_back(Check::skipped("attach", "it could freeze the display"));
  } else {
    checks.push_back(may_attach ? try_attach(program) : Check::skipped("attach", "what failed above would stop it"));
  }
  return checks;
}

}  // namespace warpsight
