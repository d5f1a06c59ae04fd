#include "cli/command.h"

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

void note_random_weights() { note("no --weights, so the weights are seeded random numbers"); }

}  // namespace fuselet::cli
