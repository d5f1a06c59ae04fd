#include "models/text/generation_config.h"

#include <random>

#include "models/text/settings.h"

namespace fuselet::text {
namespace {

/// A number, a list or null.
TokenIds ids_setting(const Param& spec, std::string_view key) {
  const Param value = spec.find(key);
  TokenIds ids;
  for (const Param& id : value.is_list() ? value.list() : Param::List{value}) {
    if (!id.is_null()) ids.push_back(int32_t(about(key, [&] { return id.size(); })));
  }
  return ids;
}

void refuse_other_searches(const Param& settings) {
  // Each with the value at which it does nothing.
  const Params others{{"num_beams", 1},
                      {"penalty_alpha", 0},
                      {"typical_p", 1},
                      {"epsilon_cutoff", 0},
                      {"eta_cutoff", 0},
                      {"no_repeat_ngram_size", 0},
                      {"min_length", 0},
                      {"min_new_tokens", 0},
                      {"guidance_scale", 1},
                      {"forced_bos_token_id", {}},
                      {"forced_eos_token_id", {}},
                      {"sequence_bias", {}},
                      {"bad_words_ids", Param::List()},
                      {"suppress_tokens", Param::List()},
                      {"begin_suppress_tokens", Param::List()},
                      {"stop_strings", Param::List()}};
  for (const auto& [key, idle] : others) {
    const Param value = settings.find(key);
    require(value.is_null() || value == idle,
            "{} is {}, which is not supported; to go on without it, turn the model's defaults off "
            "(--no-model-defaults)",
            key, value.show());
  }
}

}  // namespace

GenerationConfig::GenerationConfig(const Model& model, const std::optional<Tokenizer>& tokenizer) {
  if (tokenizer) stop_ids_ = tokenizer->info().stop_ids;
  if (!is_directory(model.origin().path)) return;
  std::filesystem::path path = model.origin().path / "generation_config.json";
  if (!exists(path)) path.replace_filename("config.json");
  file_ = path.string();
  with_settings(path, [&](const Param& settings) {
    settings_ = settings;
    start_ids_ = ids_setting(settings, "bos_token_id");
    stop_ids_ = ids_setting(settings, "eos_token_id");
  });
}

GenerationPlan GenerationConfig::plan(const GenerateOptions& options) const {
  GenerationPlan plan{.stop_ids = options.stop_ids.value_or(stop_ids_)};
  Sampling& sampling = plan.sampling;
  const Param settings = options.model_defaults ? settings_ : Param::Map();
  at(file_, [&] {
    refuse_other_searches(settings);
    const auto choose = [&]<class T>(T& value, const std::optional<T>& given, const char* key) {
      value = given ? *given : setting(settings, key, value);
    };
    choose(plan.max_tokens, options.max_tokens, "max_new_tokens");
    choose(sampling.repetition_penalty, options.repetition_penalty, "repetition_penalty");
    choose(sampling.top_k, options.top_k, "top_k");
    choose(sampling.top_p, options.top_p, "top_p");
    choose(sampling.min_p, options.min_p, "min_p");
    if (options.temperature || options.top_k || options.top_p || options.min_p ||
        setting(settings, "do_sample", false)) {
      choose(sampling.temperature = 1, options.temperature, "temperature");
    }
  });
  const auto require_range = [](std::string_view name, double value, double least, double most) {
    require(value >= least && value <= most, "{} is {}, but must be from {} to {}", name, value,
            least, most);
  };
  require_range("the temperature", sampling.temperature, 0, 1e6);
  require_range("top-p", sampling.top_p, 0, 1);
  require_range("min-p", sampling.min_p, 0, 1);
  require_range("the repetition penalty", sampling.repetition_penalty, 0.001, 1000);
  require(options.batch > 0, "a batch needs room for at least one prompt");
  plan.seed = options.seed ? *options.seed : std::random_device()();
  return plan;
}

}  // namespace fuselet::text
