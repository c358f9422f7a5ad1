#pragma once

namespace warpsight::protocol {

// What --inject calls once it has loaded the agent: void (const char* helper, const char* log). `helper` is the
// warpsight command as the program can run it, and `log` stands for WARPSIGHT_LOG unless it is empty.
constexpr const char* kInjectedEntry = "warpsight_start_injected";

}  // namespace warpsight::protocol
