#pragma once

#include <map>

#include "remote/monitor/notice.h"

namespace warpsight::monitor {

// Notices on the user's desktop, through its org.freedesktop.Notifications service. Without a desktop it does nothing.
class Desktop {
 public:
  // Afterwards exactly these are shown, by pid.
  void show_only(const std::map<std::int32_t, Notice>& notices);

 private:
  struct Shown {
    std::uint32_t id = 0;
    std::string text;
  };
  std::map<std::int32_t, Shown> shown_;
};

}  // namespace warpsight::monitor
