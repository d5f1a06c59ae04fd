#include "fuselet/tokenizer.h"

#include <random>

#include "tests/support/text_models.h"

namespace fuselet::test {
namespace {

using ::testing::ElementsAre;

/// The tiny tokenizer, with the first `from` in its file replaced.
Tokenizer edited(const std::string& from = "", const std::string& to = "") {
  std::string json = tiny_tokenizer();
  json.replace(json.find(from), from.size(), to);
  return Tokenizer(TemporaryFolder().write("tokenizer.json", json));
}

TokenIds bare(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {.add_special_tokens = false});
}

TEST(Tokenizer, MergesAndFallsBackOnBytes) {
  const Tokenizer tokenizer = edited();
  EXPECT_THAT(tokenizer.encode("ab bab"), ElementsAre(1, 263, 259, 261, 262, 2));
  EXPECT_THAT(bare(tokenizer, "aé</s>ab"), ElementsAre(259, 260, 3 + 0xC3, 3 + 0xA9, 2, 262));
  EXPECT_THAT(tokenizer.encode(""), ElementsAre(1, 2));
  EXPECT_EQ(tokenizer.id("▁ab"), 263);
  EXPECT_EQ(tokenizer.id("ba"), std::nullopt);
  EXPECT_EQ(tokenizer.token(-1), "");
}

TEST(Tokenizer, OnlyListedMergesCountUnlessTheyAreIgnored) {
  EXPECT_THAT(bare(edited(R"("▁ ab")", R"("a b")"), "ab"), ElementsAre(259, 262));
  EXPECT_THAT(bare(edited(R"(, "▁ ab"])", R"(], "ignore_merges": true)"), "ab"), ElementsAre(263));
  EXPECT_THAT(bare(edited(R"("a b", "▁ ab")", R"(["a", "b"], ["▁", "ab"])"), "ab"),
              ElementsAre(263));
}

TEST(Tokenizer, AWordOfAMegabyteIsCutLikeAShortOne) {
  std::string word;
  TokenIds expected{259};
  for (int i = 0; i < 350'000; ++i) {
    word += "bab";
    expected.insert(expected.end(), {261, 262});
  }
  EXPECT_TRUE(bare(edited(), word) == expected);
}

TEST(Tokenizer, ARegexMayCrossMillionsOfSpacesButNotRunAway) {
  const auto removing = [](const std::string& regex) {
    return edited(R"("Metaspace")",
                  R"("Split", "behavior": "Removed", "pattern": {"Regex": ")" + regex + "\"}");
  };
  const std::string spaces(size_t{11} << 20, ' ');
  EXPECT_THAT(bare(removing(R"(\\s*[\\r\\n]+|\\s+)"), spaces + "ab"), ElementsAre(262));
  EXPECT_REFUSED(removing("(a|aa)+$").encode(std::string(80, 'a') + "b"), "match limit exceeded");
}

TEST(Tokenizer, WordPieceAsInBert) {
  const Tokenizer tokenizer(TemporaryFolder().write("tokenizer.json", R"({
    "normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
    "decoder": {"type": "WordPiece"},
    "model": {"type": "WordPiece", "max_input_chars_per_word": 6,
              "vocab": {"[UNK]": 0, "ca": 1, "caf": 2, "##e": 3, "!": 4, "東": 5}}})"));
  EXPECT_THAT(tokenizer.encode("CAFÉ!東ca cafx cafeeee"), ElementsAre(2, 3, 4, 5, 1, 0, 0));
  EXPECT_EQ(tokenizer.decode(TokenIds{2, 3, 4, 1}), "cafe! ca");
}

TEST(Tokenizer, StreamsWholeCharacters) {
  const Tokenizer tokenizer = edited();
  Detokenizer stream(tokenizer);
  std::vector<std::string> pieces;
  for (const int32_t id : tokenizer.encode("ab 😀")) pieces.push_back(stream.push(id));
  EXPECT_THAT(pieces, ElementsAre("", "ab", " ", "", "", "", "😀", ""));
  EXPECT_EQ(stream.push(3 + 0xE2), "");
  EXPECT_EQ(stream.push(260), "\uFFFDa");
  EXPECT_EQ(stream.push(3 + 0xE2), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(tokenizer.decode(TokenIds{1, 263}, {.skip_special_tokens = false}), "<s> ab");
}

TEST(Tokenizer, AnyIdsDecodeToUtf8) {
  const Tokenizer tokenizer = edited();
  std::mt19937 random(1);
  Detokenizer stream(tokenizer);
  for (int i = 0; i < 5000; ++i) {
    const std::string piece = stream.push(int32_t(random() % 300));
    ASSERT_EQ(error_of([&] { tokenizer.encode(piece); }), error_of([] {}));
  }
}

TEST(Tokenizer, RefusesByName) {
  const std::vector<std::array<std::string, 3>> cases{
      {"\"Metaspace\"", "\"UnicodeScripts\"", "pre_tokenizer: the type 'UnicodeScripts' is not"},
      {"null", R"({"type": "Precompiled"})", "normalizer: the type 'Precompiled' is not"},
      {"\"Fuse\"", "\"CTC\"", "decoder: the type 'CTC' is not"},
      {"\"BertProcessing\"", "\"Other\"", "post_processor: the type 'Other' is not"},
      {"\"BPE\"", "\"Unigram\"", "model: the type 'Unigram' is not"},
      {"\"byte_fallback\": true", "\"dropout\": 0.1", "dropout is not supported"},
      {"\"byte_fallback\": true", R"("end_of_word_suffix": "</w>")", "end_of_word_suffix"},
      {R"("String": "▁")", R"("Regex": "[")", "the regex '[' is not valid"},
      {"\"a b\"", "\"b a\"", "the merge of 'b' and 'a' makes no token"},
      {"\"a b\"", "\"ab\"", "does not have two halves"},
      {"\"b\": 261", "\"b\": 260", "'a' and 'b' both have the id 260"},
      {"\"b\": 261", "\"b\": 2000000000", "past the limit"},
      {"\"b\": 261", "\"b\": -1", "tokenizer.json: b: expected a number from 0"},
      {"\"model\"", "\"other\"", "this is not a tokenizer.json"},
      {"263}}}", "263", "damaged or cut off"}};
  for (const auto& texts : cases) EXPECT_REFUSED(edited(texts[0], texts[1]), texts[2]);
  EXPECT_REFUSED(edited().encode("a\nb\xE9"), "line 2 has the byte 0xE9");
  EXPECT_REFUSED(Tokenizer{TemporaryFolder().path()}, "there is no tokenizer.json");
}

TEST(Tokenizer, ReadsTheChatTemplateBesideIt) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", "\xEF\xBB\xBF" + tiny_tokenizer());
  folder.write("tokenizer_config.json", R"({"bos_token": {"content": "<s>"}, "eos_token": "</s>",
    "chat_template": [{"name": "tools", "template": "T"}, {"name": "default", "template": "D"}]})");
  const TokenizerInfo info = Tokenizer(folder.path()).info();
  EXPECT_EQ(info.chat_template, "D");
  EXPECT_EQ(info.named_tokens.at("bos_token") + info.named_tokens.at("eos_token"), "<s></s>");
  folder.write("chat_template.jinja", "J");
  EXPECT_EQ(Tokenizer(folder.path()).info().chat_template, "J");
}

/// A GGUF file that holds nothing but a SentencePiece vocabulary of the `kind` that it claims.
std::string vocabulary_gguf(const std::string& kind) {
  const auto bytes = [](auto value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto text = [&](const std::string& value) { return bytes(value.size()) + value; };
  const auto list = [&](uint32_t type, const auto& write, auto... items) {
    return bytes(9) + bytes(type) + bytes(sizeof...(items)) + (write(items) + ...);
  };
  const std::map<std::string, std::string> keys{
      {"ggml.model", bytes(8) + text(kind)},
      {"ggml.pre", bytes(8) + text("poro-chat")},
      {"ggml.tokens", list(8, text, "<s>", "</s>", "<end_of_turn>", "▁", "a", "b", "▁a", "ab")},
      {"ggml.scores", list(6, bytes, 0.F, 0.F, 0.F, 0.F, 0.F, 0.F, -2.F, -1.F)},
      {"ggml.token_type", list(5, bytes, 3, 3, 3, 1, 1, 1, 1, 1)},
      {"ggml.bos_token_id", bytes(4) + bytes(0)},
      {"ggml.eos_token_id", bytes(4) + bytes(1)},
      {"chat_template", bytes(8) + text("{{ bos_token }}")}};
  std::string file = "GGUF" + bytes(3) + bytes(size_t{0}) + bytes(keys.size());
  for (const auto& [key, value] : keys) file += text("tokenizer." + key).append(value);
  return file;
}

TEST(Tokenizer, FromGguf) {
  const TemporaryFolder folder;
  const auto file = [&](const char* kind) { return folder.write("m.gguf", vocabulary_gguf(kind)); };
  const Tokenizer tokenizer(file("llama"));
  EXPECT_THAT(tokenizer.encode("ab a</s>"), ElementsAre(0, 3, 7, 6, 1));
  EXPECT_EQ(tokenizer.decode(TokenIds{0, 3, 7, 6, 1}), "ab a");
  EXPECT_THAT(tokenizer.info().stop_ids, ElementsAre(1, 2));
  EXPECT_EQ(tokenizer.info().chat_template, "{{ bos_token }}");
  EXPECT_FALSE(Tokenizer::find(file("none")));
  EXPECT_REFUSED(Tokenizer{file("t5")}, "tokenizer.ggml.model is 't5'");
  EXPECT_REFUSED(Tokenizer{file("gpt2")}, "tokenizer.ggml.pre is 'poro-chat'");
}

}  // namespace
}  // namespace fuselet::test
