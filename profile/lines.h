#pragma once

#include <fmt/format.h>

#include <string>

namespace fuselet::profiler {

/// Lines for a terminal, which names from users' files must not get to drive.
class Lines {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    std::string line = fmt::format(format, std::forward<Args>(args)...);
    for (char& c : line) c = uint8_t(c) < 0x20 || c == 0x7F ? ' ' : c;
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  void skip() { text += '\n'; }

  std::string text;
};

/// As in " x30", or nothing for one.
inline std::string times(size_t repeats) { return repeats > 1 ? fmt::format(" x{}", repeats) : ""; }

}  // namespace fuselet::profiler
