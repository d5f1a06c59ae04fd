#pragma once

#include <fmt/format.h>

#include "runtime/messages.h"

namespace fuselet::profiler {

/// Printable lines for a terminal.
class Lines {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    const std::string line = printable(fmt::format(format, std::forward<Args>(args)...));
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  void skip() { text += '\n'; }

  std::string text;
};

/// As in " x30", or nothing for one.
inline std::string times(size_t repeats) { return repeats > 1 ? fmt::format(" x{}", repeats) : ""; }

}  // namespace fuselet::profiler
