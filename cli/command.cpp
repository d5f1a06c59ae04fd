#include "cli/command.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "models/checkpoint/checkpoint.h"
#include "models/checkpoint/hub.h"
#include "runtime/messages.h"

namespace fuselet::cli {

std::vector<Option> TargetOptions::with(const std::vector<Option>& own) {
  std::vector<Option> all{{"target", "TARGET", &target_,
                           "A block file, a model folder, a GGUF file or a Hub name", true}};
  all.insert(all.end(), own.begin(), own.end());
  all.insert(
      all.end(),
      {{"--weights", "F", &weights_,
        "A safetensors file or a model folder; default: random weights"},
       {"--family", "F", &family_, "A family file to run a model with; default: the built-in one"},
       {"--prefix", "P", &options_.prefix, "Put before every weight name, as in model.layers.0."},
       {"--set", "NAME=VALUE", &settings_, "Replace a param; may be repeated"},
       {"--quantize", "q8|q4", &options_.quantize, "Round the weights to 8 or 4 bits as they load"},
       {"--threads", "N", &options_.threads, "Default: every CPU that the process may use"},
       {"--isa", "NAME", &options_.isa,
        "An instruction set from 'fuselet info'; default: the best"},
       {"--no-fuse", "", &no_fuse_, "Apply no fusion rule"},
       {"--disable-rule", "NAME", &options_.disabled_rules,
        "Turn one fusion rule off; may be repeated"},
       {"--seed", "N", &seed, "Of all that is random"},
       {"--json", "", &json, "Print one JSON object"}});
  return all;
}

LoadOptions TargetOptions::load_options() const {
  LoadOptions options = options_;
  options.weights = weights_;
  options.family = family_;
  options.fuse = !no_fuse_;
  options.seed = seed.value_or(0);
  for (const std::string& setting : settings_) {
    const auto [name, value] = split_assignment("--set", setting);
    options.params[name] = value;
  }
  return options;
}

Model TargetOptions::load() const {
  Model model = fuselet::load(target(), load_options());
  if (model.has_random_weights()) note_random_weights();
  return model;
}

void TargetOptions::note_random_weights() const {
  if (!weights_.empty() || models::is_checkpoint(models::locate(target_))) return;
  note("no --weights, so the weights are seeded random numbers");
}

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
