#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace fuselet::text {

/// Throws unless `text` is UTF-8. If it is a file's, `line` is the number of its first line.
void require_utf8(std::string_view text, size_t line = 1);

/// Streams the lines of a UTF-8 file or pipe. LF, CRLF and CR each end one, and the last needs no
/// end. A byte order mark is dropped.
void for_each_line(const std::filesystem::path& path,
                   const std::function<void(std::string_view line)>& take);

}  // namespace fuselet::text
