// The files and streams of a command.
#pragma once

#include <list>

#include "fuselet/files.h"
#include "fuselet/session.h"

namespace fuselet::cli {

/// Splits NAME=VALUE.
std::pair<std::string, std::string> split_assignment(const std::string& option,
                                                     const std::string& text);

/// The arrays that --input NAME=F.npy names.
class InputFiles {
 public:
  explicit InputFiles(const std::vector<std::string>& specs);
  /// Valid while this object lives.
  std::vector<Input> inputs() const;

 private:
  std::list<std::pair<std::string, NpyFile>> files_;
};

/// The files that one command writes. None is replaced until the disk has taken them all.
class DistinctFiles {
 public:
  OutputFile& open(const std::string& path);
  void commit();

 private:
  std::map<std::filesystem::path, OutputFile> files_;
};

/// To standard output, at once.
void print(std::string_view text);
/// To standard error, as one line.
void note(std::string_view text);

/// A bar on standard error, if that is a terminal. It is erased when it goes out of scope.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double fraction, std::string_view label);

 private:
  bool shown_ = false;
};

}  // namespace fuselet::cli
