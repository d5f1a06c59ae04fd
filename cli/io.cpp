#include "cli/io.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "runtime/messages.h"

namespace fuselet::cli {

std::pair<std::string, std::string> split_assignment(const std::string& option,
                                                     const std::string& text) {
  const size_t equals = text.find('=');
  require(equals != std::string::npos && equals > 0 && equals + 1 < text.size(),
          "{} takes NAME=VALUE, but has '{}'", option, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

InputFiles::InputFiles(const std::vector<std::string>& specs) {
  for (const std::string& spec : specs) files_.emplace_back(split_assignment("--input", spec));
}

std::vector<Input> InputFiles::inputs() const {
  std::vector<Input> inputs;
  for (const auto& [name, file] : files_) inputs.push_back({name, file.tensor()});
  return inputs;
}

OutputFile& DistinctFiles::open(const std::string& path) {
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  std::error_code unresolved;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(absolute, unresolved);
  const auto [entry, is_new] = files_.try_emplace(unresolved ? absolute : resolved, path);
  require(is_new, "two outputs would be written to {}", path);
  return entry->second;
}

void DistinctFiles::commit() {
  for (auto& [path, file] : files_) file.flush();
  for (auto& [path, file] : files_) file.commit();
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("standard output cannot be written: {}", std::generic_category().message(errno));
  }
}

void note(std::string_view text) {
  std::fputs((printable(fmt::format("fuselet: {}", text)) + "\n").c_str(), stderr);
}

ProgressBar::~ProgressBar() {
  if (shown_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double fraction, std::string_view label) {
  constexpr size_t kWidth = 20;
  if (isatty(STDERR_FILENO) == 0) return;
  shown_ = true;
  const double done = std::clamp(fraction, 0.0, 1.0);
  const std::string line =
      fmt::format("\r[{:<{}}] {:3.0f}% {:.50}\033[K", std::string(size_t(done * kWidth), '#'),
                  kWidth, 100 * done, label);
  std::fputs(line.c_str(), stderr);
}

}  // namespace fuselet::cli
