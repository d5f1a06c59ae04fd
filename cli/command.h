// Commands describe their options with this, and only main.cpp sees the parser, which is slow to
// compile.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "fuselet/files.h"
#include "fuselet/session.h"

namespace fuselet::cli {

struct Option {
  /// "--name", or a bare word for a positional argument.
  std::string name;
  /// What the help calls its value.
  std::string value;
  std::variant<bool*, size_t*, double*, std::string*, std::vector<std::string>*,
               std::vector<size_t>*, std::optional<size_t>*, std::optional<double>*,
               std::optional<std::string>*>
      into;
  std::string help;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Option> options;
  std::function<void()> run;
};

/// The options of every command that loads something.
class TargetOptions {
 public:
  /// These, followed by the command's own.
  std::vector<Option> with(const std::vector<Option>& own);

  Target target() const { return target_; }
  LoadOptions load_options() const;
  /// Says so if the weights are random.
  Model load() const;
  void note_random_weights() const;

  bool json = false;
  std::optional<size_t> seed;

 private:
  std::string target_;
  std::string weights_;
  std::string family_;
  std::vector<std::string> settings_;
  bool no_fuse_ = false;
  LoadOptions options_;
};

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

Command run_command();
Command explain_command();
Command profile_command();
Command check_command();
Command bench_command();
Command tokenize_command();
Command generate_command();
Command embed_command();
Command perplexity_command();
Command info_command();

}  // namespace fuselet::cli
