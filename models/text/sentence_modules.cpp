#include "models/text/sentence_modules.h"

#include <algorithm>
#include <cmath>

#include "fuselet/ops/rowwise.h"
#include "models/text/settings.h"

namespace fuselet::text {
namespace {

namespace fs = std::filesystem;

/// Python's modules have moved between versions, and the classes have kept their names.
std::string class_name(const std::string& dotted) { return dotted.substr(dotted.rfind('.') + 1); }

Value dense(const Value& x, const Param& config) {
  require(!setting(config, "use_residual", false), "use_residual is not supported");
  Value y = x("linear", {{"weight", "linear.weight"},
                         {"out", config.find("out_features")},
                         {"bias", setting(config, "bias", true) ? Param("linear.bias") : Param()}});
  const std::string activation = class_name(text_setting(config, "activation_function", "Tanh"));
  if (activation == "Identity") return y;
  const std::map<std::string, std::string> ops{{"Tanh", "tanh"},
                                               {"ReLU", "relu"},
                                               {"GELU", "gelu"},
                                               {"SiLU", "silu"},
                                               {"Sigmoid", "sigmoid"}};
  require(ops.contains(activation), "the activation '{}' is not supported", activation);
  return y(ops.at(activation));
}

Value unit_length(const Value& x) {
  const auto width = double(x.features());
  return x("rms_norm", {{"eps", 1e-24 / width}})("scale", {{"by", 1 / std::sqrt(width)}});
}

/// The small models after pooling are not worth more than one thread.
Session session_of(size_t width, const LoadOptions& options,
                   const std::function<Value(const Value&)>& body) {
  Builder block("module");
  block.output("y", body(block.input("x", width)));
  return Session(load(block, options), {.threads = 1});
}

}  // namespace

SentenceModules::SentenceModules(const Model& model, size_t width, const std::string& isa)
    : width_(width), max_tokens_(model.origin().context_length) {
  const fs::path& folder = model.origin().path;
  const auto limit_tokens = [&](double most) {
    if (most < 1 || most > INT32_MAX) return;  // "no limit" is saved as 1e30
    if (max_tokens_ == 0 || size_t(most) < max_tokens_) max_tokens_ = size_t(most);
  };
  const size_t stated = with_settings(folder / "sentence_bert_config.json", [&](const Param& all) {
    lowercases_ = setting(all, "do_lower_case", false);
    return setting(all, "max_seq_length", size_t{0});
  });
  with_settings(folder / "tokenizer_config.json", [&](const Param& config) {
    limit_tokens(stated != 0 ? double(stated) : setting(config, "model_max_length", 0.0));
    require(text_setting(config, "truncation_side", "right") == "right",
            "a truncation_side other than 'right' is not supported");
  });

  if (const fs::path list = folder / "modules.json"; exists(list)) {
    with_settings(list, [&](const Param& modules) {
      for (const Param& module : modules.list()) {
        const fs::path below = text_setting(module, "path");
        require(below.is_relative() && std::ranges::count(below, "..") == 0,
                "the path '{}' leaves the model's folder", below.string());
        const std::string type = class_name(text_setting(module, "type"));
        if (type == "Transformer" && &module == modules.list().data()) continue;
        read_module(type, folder / below, isa);
      }
      require(!poolings_.empty(), "it lists no Pooling module");
    });
  } else {
    read_pooling(Params());
  }

  with_settings(folder / "config_sentence_transformers.json", [&](const Param& config) {
    if (const Param prompts = config.find("prompts"); !prompts.is_null()) prompts_ = prompts.map();
    default_prompt_ = text_setting(config, "default_prompt_name");
    const size_t kept = setting(config, "truncate_dim", dimension_);
    if (kept >= dimension_) return;
    tail_.push_back(session_of(dimension_, {.isa = isa}, [&](const Value& x) {
      return x("slice", {{"start", 0}, {"size", kept}});
    }));
    dimension_ = kept;
  });
}

void SentenceModules::read_module(const std::string& type, const fs::path& folder,
                                  const std::string& isa) {
  require(type == "Pooling" || type == "Dense" || type == "Normalize",
          "the module '{}' is not supported", type);
  require(poolings_.empty() == (type == "Pooling"),
          "one Pooling module must come right after the Transformer");
  const fs::path file = folder / "config.json";
  require(type == "Normalize" || exists(file), "it lists a {} module, but there is no {}", type,
          file.string());
  with_settings(file, [&](const Param& config) {
    if (type == "Pooling") return read_pooling(config);
    for (const char* key : {"module_input_name", "module_output_name"}) {
      require(text_setting(config, key, "sentence_embedding") == "sentence_embedding",
              "a {} other than 'sentence_embedding' is not supported", key);
    }
    tail_.push_back(type == "Dense" ? session_of(dimension_, {.weights = folder, .isa = isa},
                                                 [&](const Value& x) { return dense(x, config); })
                                    : session_of(dimension_, {.isa = isa}, unit_length));
    dimension_ = tail_.back().model().outputs()[0].features;
  });
}

void SentenceModules::read_pooling(const Param& config) {
  // In the order of Pooling: the mode's name, and the older flag for it.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kModes{
      {{"cls", "pooling_mode_cls_token"},
       {"max", "pooling_mode_max_tokens"},
       {"mean", "pooling_mode_mean_tokens"},
       {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
       {"weightedmean", "pooling_mode_weightedmean_tokens"},
       {"lasttoken", "pooling_mode_lasttoken"}}};
  const Param named = config.find("pooling_mode");
  Param::List names = named.is_list() ? named.list() : Param::List(named.is_null() ? 0 : 1, named);
  for (const auto& [name, flag] : kModes) {
    if (named.is_null() && setting(config, flag, false)) names.emplace_back(std::string(name));
  }
  if (names.empty()) names.emplace_back("mean");
  for (const Param& name : names) {
    const auto* mode = std::ranges::find(kModes, name.text(), [](auto m) { return m.first; });
    require(mode != kModes.end(), "the pooling_mode {} is not supported", name.show());
    poolings_.push_back(Pooling(mode - kModes.begin()));
  }
  pools_prompt_ = setting(config, "include_prompt", true);
  dimension_ = pooled_width();
}

std::string SentenceModules::prompt(const EmbedOptions& options) const {
  require(!options.prompt || options.prompt_name.empty(), "give a prompt or its name, not both");
  if (options.prompt) return *options.prompt;
  const std::string& name = options.prompt_name.empty() ? default_prompt_ : options.prompt_name;
  if (name.empty()) return "";
  require(prompts_.contains(name), "the model has no prompt named '{}'{}", name,
          suggest_key(name, prompts_));
  return text_setting(prompts_, name);
}

void SentenceModules::pool(ops::ConstMatrix tokens, size_t prompt_tokens, float* pooled) const {
  const size_t first = pools_prompt_ ? 0 : std::min(prompt_tokens, tokens.rows);
  const ops::ConstMatrix rows = tokens.take_rows(first, tokens.rows - first);
  for (const Pooling pooling : poolings_) {
    const std::span result(pooled, width_);
    pooled += width_;
    if (pooling == Pooling::weighted_mean) {
      // Each token weighs as much as its place in the text, from 1.
      std::ranges::fill(result, 0.0F);
      const float total = float(rows.rows) * float(first + 1 + tokens.rows) / 2;
      for (size_t row = first; row < tokens.rows; ++row) {
        for (size_t i = 0; i < width_; ++i)
          result[i] += float(row + 1) / total * tokens.row(row)[i];
      }
      continue;
    }
    ops::pool(rows,
              pooling == Pooling::cls    ? ops::Pooling::first
              : pooling == Pooling::max  ? ops::Pooling::max
              : pooling == Pooling::last ? ops::Pooling::last
                                         : ops::Pooling::mean,
              {result.data(), 1, width_});
    if (pooling != Pooling::mean_sqrt_length) continue;
    for (float& value : result) value *= std::sqrt(float(rows.rows));
  }
}

Array SentenceModules::finish(Array pooled) {
  for (Session& module : tail_) pooled = std::move(module.run({{"x", pooled}}).at("y"));
  return pooled;
}

}  // namespace fuselet::text
