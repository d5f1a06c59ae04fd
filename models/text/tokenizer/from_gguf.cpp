// The tokenizer.ggml keys of a GGUF file, restated in the terms of tokenizer.json.
#include <algorithm>
#include <array>

#include "models/gguf/file.h"
#include "models/text/tokenizer/pipeline.h"

namespace fuselet::text {
namespace {

enum TokenType : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined };

constexpr const char* kSpaceMark = "\u2581";

Param component(const char* type, Params settings = {}) {
  settings["type"] = type;
  return settings;
}

Param replace(const char* text, const char* with) {
  return component("Replace", {{"pattern", Params{{"String", text}}}, {"content", with}});
}

/// How a byte-level vocabulary cuts words. The file holds only a name for it.
struct WordRules {
  std::vector<std::string> names;
  /// Empty for GPT-2's.
  std::string regex;
  bool lone_digits = false;
  /// Llama 3's way: a word that is a token is never cut, and a text has a start token.
  bool whole_words = false;
  bool composes = false;
};

std::vector<WordRules> known_word_rules() {
  const std::string endings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto plain = [&](const char* digits) {
    return endings + "|" + lead + R"(\p{L}+|)" + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" + spaces;
  };
  const auto cased = [&](const std::string& ending, const char* digits) {
    return fmt::format(R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{5})",
                       lead, R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                       ending, digits, spaces);
  };
  return {{.names = {"gpt-2", "phi-2", "roberta-bpe"}},
          {.names = {"smollm", "starcoder", "refact", "command-r"}, .lone_digits = true},
          {.names = {"llama-bpe", "llama3", "llama-v3"},
           .regex = plain(R"(\p{N}{1,3})"),
           .whole_words = true},
          {.names = {"dbrx", "smaug-bpe"}, .regex = plain(R"(\p{N}{1,3})")},
          {.names = {"qwen2", "deepseek-r1-qwen"}, .regex = plain(R"(\p{N})"), .composes = true},
          {.names = {"tekken"}, .regex = cased("", R"(\p{N})"), .whole_words = true},
          {.names = {"gpt-4o"}, .regex = cased(endings + "?", R"(\p{N}{1,3})")}};
}

WordRules word_rules(const std::string& name) {
  std::vector<std::string> known;
  for (const WordRules& rules : known_word_rules()) {
    if (std::ranges::count(rules.names, name) > 0) return rules;
    known.insert(known.end(), rules.names.begin(), rules.names.end());
  }
  fail("tokenizer.ggml.pre is '{}', which is not supported{}", name, suggest(name, known));
}

Params byte_level_spec(const WordRules& rules) {
  Param::List steps;
  if (rules.lone_digits) steps.push_back(component("Digits", {{"individual_digits", true}}));
  if (!rules.regex.empty()) {
    steps.push_back(component("Split", {{"pattern", Params{{"Regex", rules.regex}}}}));
  }
  steps.push_back(
      component("ByteLevel", {{"add_prefix_space", false}, {"use_regex", rules.regex.empty()}}));
  return {{"normalizer", rules.composes ? component("NFC") : Param()},
          {"pre_tokenizer", component("Sequence", {{"pretokenizers", steps}})},
          {"model", component("BPE", {{"ignore_merges", rules.whole_words}})},
          {"decoder", component("ByteLevel")}};
}

Params sentencepiece_spec(bool prefix_space, const Param& unknown) {
  Param::List normalizers{replace(" ", kSpaceMark)};
  Param::List decoders{replace(kSpaceMark, " "), component("ByteFallback"), component("Fuse")};
  if (prefix_space) {
    normalizers.push_back(component("Prepend", {{"prepend", kSpaceMark}}));
    decoders.push_back(component("Strip", {{"content", " "}, {"start", 1}}));
  }
  return {{"normalizer", component("Sequence", {{"normalizers", normalizers}})},
          {"model", component("BPE", {{"byte_fallback", true}, {"unk_token", unknown}})},
          {"decoder", component("Sequence", {{"decoders", decoders}})}};
}

/// The file's keys that begin with "tokenizer.ggml.", by their whole names.
class Keys {
 public:
  explicit Keys(const models::GgufFile& file) : file_(file) {}

  template <class T>
  T get(const std::string& name, T fallback) const {
    const std::string key = "tokenizer.ggml." + name;
    return setting(Params{{key, file_.find(key)}}, key, std::move(fallback));
  }
  /// It shares the list, which is long.
  Param list(const std::string& name, std::optional<size_t> size = {}) const {
    Param list = file_.find("tokenizer.ggml." + name);
    require(list.is_list() && list.list().size() == size.value_or(list.list().size()),
            "tokenizer.ggml.{} must be a list{}", name, size ? " with an item for each token" : "");
    return list;
  }

 private:
  const models::GgufFile& file_;
};

void read_tokens(const models::GgufFile& file, Definition& definition) {
  const Keys keys(file);
  Vocabulary& vocabulary = definition.vocabulary;
  const Param tokens = keys.list("tokens");
  for (const Param& token : tokens.list()) vocabulary.add(token.text(), vocabulary.size());
  vocabulary.index();
  if (file.find("tokenizer.ggml.token_type").is_null()) return;
  // The format has no place to say that Phi-3's tokens take the white space after them.
  const bool phi3 =
      file.find("general.architecture") == "phi3" && keys.get<std::string>("model", "") == "llama";
  const Param types = keys.list("token_type", vocabulary.size());
  for (size_t id = 0; id < vocabulary.size(); ++id) {
    const size_t type = types.list()[id].size();
    if (type < kUnknown || type > kUserDefined) continue;
    const std::string text(vocabulary[id]);
    definition.added.push_back(
        {.text = text,
         .id = int32_t(id),
         .special = type != kUserDefined,
         .strip_right = phi3 && text != "<unk>" && text != "<s>" && text != "<|endoftext|>"});
  }
}

void read_special_tokens(const Keys& keys, bool starts_by_default, Definition& definition) {
  TokenizerInfo& info = definition.info;
  const auto id_of = [&](const std::string& role, const char* name = nullptr) -> TokenIds {
    const size_t id = keys.get(role + "_token_id", SIZE_MAX);
    if (id == SIZE_MAX) return {};
    require(id < definition.vocabulary.size(),
            "tokenizer.ggml.{}_token_id is {}, but there are {} tokens", role, id,
            definition.vocabulary.size());
    if (name != nullptr) info.named_tokens[name] = definition.vocabulary[id];
    return {int32_t(id)};
  };
  id_of("unknown", "unk_token");
  const TokenIds start = id_of("bos", "bos_token");
  info.stop_ids = id_of("eos", "eos_token");
  if (keys.get("add_bos_token", starts_by_default)) info.ids_before = start;
  if (keys.get("add_eos_token", false)) info.ids_after = info.stop_ids;

  // A file names one end token where generation_config.json listed several, so the usual ones
  // are known by their text.
  static constexpr std::array<std::string_view, 7> kEnds{
      "<|eot_id|>", "<|eom_id|>",    "<|end_of_text|>", "<|im_end|>",
      "<|end|>",    "<|endoftext|>", "<end_of_turn>"};
  for (const AddedToken& token : definition.added) {
    if (std::ranges::count(kEnds, token.text) > 0) info.stop_ids.push_back(token.id);
  }
  for (const char* role : {"eot", "eom"}) {
    std::ranges::copy(id_of(role), std::back_inserter(info.stop_ids));
  }
  std::ranges::sort(info.stop_ids);
  info.stop_ids.erase(std::ranges::unique(info.stop_ids).begin(), info.stop_ids.end());
}

}  // namespace

std::optional<Definition> read_gguf_tokenizer(const std::filesystem::path& path) {
  const models::GgufFile file(path);
  const Keys keys(file);
  const auto kind = keys.get<std::string>("model", "none");
  if (kind == "none" || kind == "no_vocab") return std::nullopt;
  require(kind == "gpt2" || kind == "llama",
          "tokenizer.ggml.model is '{}', which is not supported; it can be 'gpt2' or 'llama'",
          kind);

  Definition definition;
  read_tokens(file, definition);
  const Vocabulary& vocabulary = definition.vocabulary;
  definition.merges = MergeRanks(vocabulary);
  if (kind == "gpt2") {
    const WordRules rules = word_rules(keys.get<std::string>("pre", "default"));
    read_special_tokens(keys, rules.whole_words, definition);
    definition.spec = byte_level_spec(rules);
    const Param merges = keys.list("merges");
    for (const Param& merge : merges.list()) definition.merges.list(vocabulary, merge.text());
  } else {
    read_special_tokens(keys, true, definition);
    const auto unknown = definition.info.named_tokens.find("unk_token");
    definition.spec = sentencepiece_spec(
        keys.get("add_space_prefix", true),
        unknown != definition.info.named_tokens.end() ? Param(unknown->second) : Param());
    const Param scores = keys.list("scores", vocabulary.size());
    for (size_t id = 0; id < vocabulary.size(); ++id) {
      definition.merges.score(vocabulary, id, float(scores.list()[id].number()));
    }
  }
  const Param chat_template = file.find("tokenizer.chat_template");
  if (chat_template.is_text()) definition.info.chat_template = chat_template.text();
  return definition;
}

}  // namespace fuselet::text
