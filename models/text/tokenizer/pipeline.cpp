#include "models/text/tokenizer/pipeline.h"

namespace fuselet::text {
namespace {

constexpr size_t kMostSpecialIds = 256;

/// Puts the ids that a post-processor adds around those that `info` has already.
bool read_special_ids(const std::string& type, const Param& spec, TokenizerInfo& info) {
  std::vector<Param> before;
  std::vector<Param> after;
  if (type == "RobertaProcessing" || type == "BertProcessing") {
    const auto id_of = [&](const char* key) {
      const Param::List pair = setting(spec, key, Param::List());
      require(pair.size() == 2, "{} must be a token and its id", key);
      return pair[1];
    };
    before = {id_of("cls")};
    after = {id_of("sep")};
  } else if (type == "TemplateProcessing") {
    size_t texts = 0;
    for (const Param& item : setting(spec, "single", Param::List())) {
      if (const Param token = item.find("SpecialToken"); !token.is_null()) {
        const Param entry = spec.find("special_tokens").find(text_setting(token, "id"));
        for (const Param& id : setting(entry, "ids", Param::List())) {
          (texts == 0 ? before : after).push_back(id);
          require(before.size() + after.size() <= kMostSpecialIds,
                  "the template adds more than {} tokens", kMostSpecialIds);
        }
      } else {
        ++texts;
      }
    }
    require(texts == 1, "the template for a single text must hold that text once");
  } else if (type != "ByteLevel") {
    return false;
  }
  for (size_t i = before.size(); i-- > 0;) {
    info.ids_before.insert(info.ids_before.begin(), int32_t(before[i].size()));
  }
  for (const Param& id : after) info.ids_after.push_back(int32_t(id.size()));
  return true;
}

template <class Stage>
Stage read_stage(const Param& spec, const char* key) {
  return about(key, [&] { return Stage(spec.find(key)); });
}

}  // namespace

Pipeline::Pipeline(Definition definition)
    : normalizer(read_stage<Normalizer>(definition.spec, "normalizer")),
      splitter(read_stage<Splitter>(definition.spec, "pre_tokenizer")),
      vocabulary(std::move(definition.vocabulary)),
      decoder(read_stage<Decoder>(definition.spec, "decoder")),
      info(std::move(definition.info)) {
  const Param model = definition.spec.find("model");
  word_model = about("model", [&] {
    return text_setting(model, "type", "BPE") == "BPE"
               ? make_bpe(model, vocabulary, std::move(definition.merges))
               : make_wordpiece(model, vocabulary);
  });
  about("post_processor", [&] {
    for_each_component(definition.spec.find("post_processor"), "processors",
                       [&](const std::string& type, const Param& part) {
                         return read_special_ids(type, part, info);
                       });
  });

  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  for (AddedToken& token : definition.added) {
    const auto id = size_t(token.id);
    if (id >= vocabulary.size() || vocabulary[id] != token.text) vocabulary.add(token.text, id);
    special.resize(vocabulary.size());
    special[id] = token.special;
    added_ids[token.text] = token.id;
    if (token.normalized) token.text = normalizer(token.text);
    (token.normalized ? normalized : raw).push_back(std::move(token));
  }
  special.resize(vocabulary.size());
  raw_tokens = AddedTokens(std::move(raw));
  normalized_tokens = AddedTokens(std::move(normalized));
}

void Pipeline::encode(std::string_view text, TokenIds& ids) const {
  const PieceSink words =
      splitter.into([&](std::string_view word, bool /*first*/) { word_model->encode(word, ids); });
  raw_tokens.extract(text, true, ids, [&](std::string_view piece, bool first) {
    normalized_tokens.extract(normalizer(piece), first, ids, words);
  });
}

}  // namespace fuselet::text
