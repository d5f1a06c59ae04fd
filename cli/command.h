// Commands describe their options with this, and only main.cpp sees the parser, which is slow to
// compile.
#pragma once

#include <functional>
#include <optional>

#include "cli/io.h"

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
  /// The target, the command's own options, and then these.
  std::vector<Option> with(const std::vector<Option>& own);

  Target target() const { return target_; }
  LoadOptions load_options() const;
  /// Says so if the weights are random.
  Model load() const;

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

void note_random_weights();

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
