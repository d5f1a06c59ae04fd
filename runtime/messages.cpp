#include "runtime/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace fuselet {
namespace {

/// Insertions, deletions, changes and swaps of neighbours, with case ignored.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](char x, char y) { return (x | 0x20) == (y | 0x20); };
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

}  // namespace

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t kLongestCompared = 128;
  constexpr size_t kMostListed = 12;
  const std::string* best = nullptr;
  size_t least = std::min<size_t>(name.size() / 3, 3) + 1;
  for (const std::string& candidate : known) {
    if (std::max(name.size(), candidate.size()) > kLongestCompared) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < least) {
      least = distance;
      best = &candidate;
    }
  }
  if (best != nullptr) return fmt::format("; did you mean '{}'?", *best);
  if (known.empty() || known.size() > kMostListed) return "";
  return fmt::format(" (known: {})", fmt::join(known, ", "));
}

std::string node_label(std::string_view place, std::string_view name) {
  return fmt::format("{}{}node '{}'", place, place.empty() ? "" : ": ", name);
}

std::string bytes_text(double bytes) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 || bytes >= 100 ? 0 : 1, kUnits[unit]);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string line) {
  std::ranges::replace_if(line, [](uint8_t c) { return c < 0x20 || c == 0x7F; }, ' ');
  return line;
}

}  // namespace fuselet
