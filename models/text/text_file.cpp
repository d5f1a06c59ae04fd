#include "models/text/text_file.h"

#include <algorithm>

#include "fuselet/tokenizer.h"
#include "models/boundary.h"
#include "models/files/file.h"
#include "models/text/tokenizer/unicode.h"
#include "runtime/messages.h"

namespace fuselet {
namespace text {
namespace {

constexpr size_t kLongestLine = size_t{64} << 20;

std::string_view without_mark(std::string_view start) {
  models::refuse_utf16(start);
  return start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace

void require_utf8(std::string_view text, size_t line) {
  const size_t valid = valid_prefix(text);
  if (valid == text.size()) return;
  fail("line {} has the byte 0x{:02X}, which is not UTF-8 there; save the text as UTF-8",
       line + std::ranges::count(text.substr(0, valid), '\n'), uint8_t(text[valid]));
}

void for_each_line(const std::filesystem::path& path,
                   const std::function<void(std::string_view line)>& take) {
  std::string line;
  size_t number = 1;
  const auto checked = [&] {
    return at(path.native(), [&] {
      require(line.size() <= kLongestLine, "line {} is longer than the limit of 64 MiB", number);
      const std::string_view text = number == 1 ? without_mark(line) : line;
      require_utf8(text, number);
      return text;
    });
  };
  bool after_return = false;
  models::read_in_parts(path, [&](std::string_view part) {
    for (const char c : part) {
      const bool ended_already = after_return && c == '\n';
      after_return = c == '\r';
      if (c != '\n' && c != '\r') {
        line += c;
      } else if (!ended_already) {
        take(checked());
        line.clear();
        ++number;
      }
    }
    if (line.size() > kLongestLine) checked();
  });
  if (const std::string_view last = checked(); !last.empty()) take(last);
}

}  // namespace text

std::string read_text(const std::filesystem::path& path) {
  return boundary([&] {
    std::string bytes = models::read_file(path, size_t{1} << 30);
    at(path.string(), [&] {
      bytes.erase(0, bytes.size() - text::without_mark(bytes).size());
      text::require_utf8(bytes);
    });
    return bytes;
  });
}

}  // namespace fuselet
