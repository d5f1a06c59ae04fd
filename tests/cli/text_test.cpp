#include <nlohmann/json.hpp>

#include "fuselet/files.h"
#include "tests/cli/invoke.h"
#include "tests/support/text_models.h"

namespace fuselet::test {
namespace {

using ::testing::HasSubstr;

TEST(TextCommands, Tokenize) {
  const TinyModel folder("llama");
  folder.write("text", "\uFEFFab b");
  EXPECT_EQ(invoke(folder, "tokenize . --file text").out, "[1, 263, 259, 261, 2]\n");
  EXPECT_EQ(invoke(folder, "tokenize . --text ab --no-special-tokens").out, "[263]\n");
  EXPECT_EQ(invoke(folder, "tokenize . --decode '[263, 259, 261]'").out, "ab b");
  EXPECT_THAT(invoke(folder, "tokenize .").err, HasSubstr("give one of"));
}

TEST(TextCommands, GenerateStreamsTheContinuationAlone) {
  const TinyModel folder("llama");
  const std::string options = " --max-tokens 20 --temperature 0.9 --seed 0";
  const Invocation streamed = invoke(folder, "generate . --prompt ab" + options);
  const auto whole =
      nlohmann::json::parse(invoke(folder, "generate . --ids 1,263 --json" + options).out);
  EXPECT_EQ(whole["text"], streamed.out);
  EXPECT_EQ(whole["ids"].size(), 20);
  EXPECT_THAT(streamed.err, HasSubstr("2 prompt tokens at"));
  EXPECT_THAT(invoke(folder, "generate . --prompt '' --stop-ids ''").err, HasSubstr("256 new"));
}

TEST(TextCommands, EmbedSaysWhatItCut) {
  const TinyModel folder("bert");
  folder.write("text", "ab\nab ab\nab ab ab\n");
  EXPECT_THAT(invoke(folder, "embed . --file text --output v.npy --max-tokens 3").err,
              HasSubstr("2 lines cut to 3 tokens"));
  EXPECT_EQ(NpyFile(folder.path() / "v.npy").tensor().shape, (Dims{3, 16}));
  invoke(folder, "embed . --file /dev/stdin --output v.npy <<END\nab\nb\nEND\ntrue");
  EXPECT_EQ(NpyFile(folder.path() / "v.npy").tensor().shape, (Dims{2, 16}));
}

TEST(TextCommands, Perplexity) {
  const TinyModel folder("llama");
  folder.write("text", "ab b a");
  const auto result =
      nlohmann::json::parse(invoke(folder, "perplexity . --file text --reference . --json").out);
  EXPECT_GT(result["perplexity"], 1);
  EXPECT_EQ(result["kl_divergence"], 0);
  EXPECT_EQ(result["top1_agreement"], 1);
}

}  // namespace
}  // namespace fuselet::test
