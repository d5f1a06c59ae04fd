// tokenizer.json, and the files that lie beside it.
#include <array>

#include "models/text/tokenizer/pipeline.h"

namespace fuselet::text {
namespace {

namespace fs = std::filesystem;

/// Keeps the merges until the vocabulary is known, since either may come first.
class MergeTexts {
 public:
  void add(std::string_view text, size_t depth) {
    require(ends_.empty() || pairs_ == (depth > 1), "the merges are texts and pairs mixed");
    pairs_ = depth > 1;
    ends_.push_back(uint32_t(texts_.append(text).size()));
  }

  MergeRanks rank(const Vocabulary& vocabulary) const {
    require(!pairs_ || ends_.size() % 2 == 0, "a merge does not have two halves");
    MergeRanks ranks(vocabulary);
    for (size_t i = 0; i < ends_.size(); i += pairs_ ? 2 : 1) {
      if (pairs_) {
        ranks.list(vocabulary, text(i), text(i + 1));
      } else if (!text(i).starts_with("#version")) {
        ranks.list(vocabulary, text(i));
      }
    }
    return ranks;
  }

 private:
  std::string_view text(size_t index) const {
    return std::string_view(texts_.data(), ends_[index]).substr(index > 0 ? ends_[index - 1] : 0);
  }

  std::string texts_;
  std::vector<uint32_t> ends_;
  bool pairs_ = false;
};

AddedToken read_added_token(const Param& spec, const Vocabulary& vocabulary) {
  const std::string text = text_setting(spec, "content");
  const int32_t known = vocabulary.find(text);
  const bool special = setting(spec, "special", false);
  return {.text = text,
          .id = known != kNoToken ? known : int32_t(spec.find("id").size()),
          .special = special,
          .normalized = setting(spec, "normalized", !special),
          .single_word = setting(spec, "single_word", false),
          .strip_left = setting(spec, "lstrip", false),
          .strip_right = setting(spec, "rstrip", false)};
}

TokenizerInfo read_info(const fs::path& folder) {
  TokenizerInfo info;
  for (const char* name : {"special_tokens_map.json", "tokenizer_config.json"}) {
    with_settings(folder / name, [&](const Param& config) {
      for (const auto& [key, value] : config.map()) {
        const Param token = value.is_map() ? value.find("content") : value;
        if (key.ends_with("_token") && token.is_text()) info.named_tokens[key] = token.text();
      }
      const Param templates = config.find("chat_template");
      if (templates.is_text()) info.chat_template = templates.text();
      for (const Param& named : templates.is_list() ? templates.list() : Param::List()) {
        if (named.find("name") == "default") info.chat_template = text_setting(named, "template");
      }
    });
  }
  if (const fs::path file = folder / "chat_template.jinja"; exists(file)) {
    info.chat_template = read_text(file);
  }
  return info;
}

}  // namespace

Definition read_tokenizer_json(const fs::path& path) {
  Definition definition;
  MergeTexts merges;
  std::string token;
  bool scored = false;
  const std::array<models::JsonTap, 2> taps{
      {{{"model", "vocab"},
        [&](std::string_view text, size_t depth) {
          token = text;
          scored |= depth > 1;
        },
        [&](const Param& id) {
          if (!scored) about(token, [&] { definition.vocabulary.add(token, id.size()); });
        }},
       {{"model", "merges"},
        [&](std::string_view text, size_t depth) { merges.add(text, depth); },
        [](const Param& other) { fail("a merge is {}, but must be text", other.show()); }}}};
  Param::Map spec = models::read_json(path, taps).map();
  require(spec["model"].is_map(), "this is not a tokenizer.json: it has no 'model'");
  // Early files leave the type out.
  Param::Map model = spec["model"].map();
  const bool pieces = model.contains("max_input_chars_per_word");
  const std::string type = text_setting(model, "type",
                                        scored   ? "Unigram"
                                        : pieces ? "WordPiece"
                                                 : "BPE");
  require(type == "BPE" || type == "WordPiece", "model: the type '{}' is not supported", type);
  require(type != "BPE" || model.contains("merges"), "model: it has no merges");
  require(definition.vocabulary.size() > 0, "model: the vocabulary is empty");
  model["type"] = type;
  spec["model"] = model;

  definition.vocabulary.index();
  if (type == "BPE") definition.merges = merges.rank(definition.vocabulary);
  definition.spec = std::move(spec);
  about("added_tokens", [&] {
    for (const Param& added : setting(definition.spec, "added_tokens", Param::List())) {
      definition.added.push_back(read_added_token(added, definition.vocabulary));
    }
  });
  definition.info = read_info(path.parent_path());
  return definition;
}

}  // namespace fuselet::text
