#include "fuselet/embed.h"

#include "fuselet/files.h"
#include "tests/support/text_models.h"

namespace fuselet::test {
namespace {

using Texts = std::vector<std::string>;

class Embedding : public ::testing::Test {
 protected:
  void use_modules(const std::string& pooling, const std::string& last = "Normalize") const {
    folder.write("1/config.json", pooling);
    folder.write("modules.json", R"([{"type": "a.Transformer", "path": ""},
      {"type": "a.b.Pooling", "path": "1"}, {"path": "2", "type": "a.)" +
                                     last + "\"}]");
  }
  Array hidden(const TokenIds& ids) const {
    return Session(model).run({{"ids", {ids.data(), {ids.size()}}}}).at("hidden");
  }
  EmbedCounts embed_file(std::string_view bytes, const EmbedOptions& options = {}) const {
    return Embedder(model).embed_file(folder.write("lines", bytes), output, options);
  }

  TinyModel folder{"bert", "", 40};
  Model model = folder.load();
  std::filesystem::path output = folder.path() / "out.npy";
};

TEST_F(Embedding, APlainFolderGivesTheMean) {
  const Array states = hidden({1, 263, 2});
  Array mean({1, 16});
  for (size_t i = 0; i < states.values.size(); ++i) mean.values[i % 16] += states.values[i] / 3;
  EXPECT_LT(relative_error(Embedder(model).embed(Texts{"ab"}).vectors, mean), 1e-6);
}

TEST_F(Embedding, FollowsTheFoldersModulesAndLimit) {
  use_modules(R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})");
  folder.write("sentence_bert_config.json", R"({"max_seq_length": 4, "do_lower_case": true})");
  Array first = hidden({1, 263, 263, 2});
  first = array_of({1, 16}, {first.values.begin(), first.values.begin() + 16});
  float squares = 0;
  for (const float value : first.values) squares += value * value;
  for (float& value : first.values) value /= std::sqrt(squares);

  Embedder embedder(model);
  const Embeddings result = embedder.embed(Texts{"AB ab b a"});
  EXPECT_LT(relative_error(result.vectors, first), 1e-6);
  EXPECT_EQ(result.counts.cut_texts, 1);
  EXPECT_EQ(embedder.embed(Texts{"ab ab"}).counts.cut_texts, 0);
  EXPECT_TRUE(same_bits(embedder.embed(Texts{"ab"}, {.prompt = "ab "}).vectors, result.vectors));
  EXPECT_REFUSED(embedder.embed({}, {.max_tokens = 41}), "41 tokens is more than");
  EXPECT_REFUSED(embedder.embed({}, {.prompt_name = "query"}), "no prompt named 'query'");
}

TEST_F(Embedding, RefusesModulesByName) {
  use_modules("{}", "LSTM");
  EXPECT_REFUSED(Embedder{model}, "the module 'LSTM' is not supported");
  use_modules(R"({"pooling_mode": "median"})");
  EXPECT_REFUSED(Embedder{model}, "the pooling_mode 'median' is not supported");
  std::filesystem::remove(folder.path() / "1/config.json");
  EXPECT_REFUSED(Embedder{model}, "it lists a Pooling module, but there is no");
}

TEST_F(Embedding, AVectorDependsOnItsTextAlone) {
  Texts texts;
  std::string lines;
  for (size_t i = 0; i < 3000; ++i) {
    texts.push_back(fmt::format("{} {}", i, std::string(i % 41, 'a')));
    lines += texts.back() + "\r\n";
  }
  Embedder embedder(model, {.threads = 2});
  const Array all = embedder.embed(texts).vectors;
  for (size_t i = 0; i < texts.size(); i += 97) {
    EXPECT_TRUE(
        same_bits(embedder.embed({&texts[i], 1}).vectors, ops::ConstMatrix(all).take_rows(i, 1)));
  }
  std::vector<size_t> progress;
  embedder.embed_file(
      folder.write("lines", lines), output,
      {.on_progress = [&](size_t done, size_t total) { progress.push_back(total - done); }});
  EXPECT_TRUE(same_bits(NpyFile(output).tensor(), all));
  EXPECT_THAT(progress, ::testing::ElementsAre(::testing::Gt(0), 0));
}

TEST_F(Embedding, RowIIsLineI) {
  const Array expected = Embedder(model).embed(Texts{"a", "", " b", "é"}).vectors;
  for (const char* bytes :
       {"a\n\n b\né\n", "a\n\n b\né", "a\r\n\r\n b\r\né\r\n", "a\r\r b\ré", "\uFEFFa\n\n b\né\n"}) {
    embed_file(bytes);
    EXPECT_TRUE(same_bits(NpyFile(output).tensor(), expected)) << bytes;
  }
  embed_file("");
  EXPECT_EQ(NpyFile(output).tensor().shape, (Dims{0, 16}));
}

TEST_F(Embedding, AFailureLeavesTheOutputAsItWas) {
  folder.write("out.npy", "old");
  EXPECT_REFUSED(embed_file("a\nb\ncaf\xE9\n"), "lines: line 3 has the byte 0xE9");
  EXPECT_REFUSED(embed_file({"\xFF\xFEx\0\n\0", 6}), "UTF-16");
  const std::atomic<bool> cancel = true;
  EXPECT_REFUSED(embed_file("a\n", {.cancel = &cancel}), "cancelled");
  EXPECT_REFUSED(Embedder(model).embed_file(output, output), "would replace the text");
  EXPECT_EQ(read_file(output), "old");
}

}  // namespace
}  // namespace fuselet::test
