#include "models/gguf/file.h"
#include "tests/models/fixtures/fixture.h"

namespace fuselet::test {
namespace {

TEST(Quantize, EachGgufTypeUnpacksAsTheGgufPackageDoes) {
  const auto weights =
      models::GgufFile(FUSELET_SOURCE_DIR "/tests/models/fixtures/blocks.gguf").weights("");
  for (const std::string type : {"Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"}) {
    const auto expected = weights->read({.name = type + ".values", .outputs = 2, .inputs = 512});
    const ops::QuantizedMatrix blocks = weights->find({.name = type}).quantized();
    for_each_isa([&](const std::string& isa) {
      const ops::Context context({.isa = isa});
      Array values({2, 512});
      ops::gather(context, {context, blocks}, std::array{0, 1}, values);
      EXPECT_EQ(relative_error(values, expected.second), 0) << type;
    });
  }
}

TEST(Quantize, EachDecoderStaysNearItsFloatFormAndKeepsItsBits) {
  for (const char* name : {"llama", "qwen3", "gemma2", "gpt2"}) {
    SCOPED_TRACE(name);
    const Fixture fixture(name);
    for (const auto& [mode, most] : {std::pair{"q8", 0.06}, {"q4", 0.6}}) {
      const Model model = load(fixture.folder, {.quantize = mode});
      Session session(model, {.threads = 1});
      const Array whole = session.run({{"ids", fixture.ids()}}).at("logits");
      EXPECT_LT(Fixture::error(whole, fixture.expected()), most);
      EXPECT_GT(Fixture::error(whole, fixture.expected()), Fixture::kTolerance);
      Session stepping(model, {.threads = 3});
      for (size_t token = 0; token < Fixture::kTokens; ++token) {
        EXPECT_TRUE(same_bits(stepping.step({{"ids", fixture.ids(token, 1)}}).at("logits"),
                              ops::ConstMatrix(whole).take_rows(token, 1)));
      }
    }
  }
}

TEST(Quantize, WeightsAndTheCacheShrink) {
  const auto sizes = [](const std::string& mode) {
    const Model model = load(FUSELET_SOURCE_DIR "/examples/llama_layer.yaml", {.quantize = mode});
    Session session(model);
    session.step({{"x", random_array({3, 576}, 1)}});
    return std::pair{double(model.weight_bytes()), double(session.cache_bytes())};
  };
  const auto [weights, cache] = sizes("");
  EXPECT_NEAR(sizes("q8").first / weights, 8.5 / 32, 1e-3);
  EXPECT_NEAR(sizes("q4").first / weights, 4.5 / 32, 1e-3);
  EXPECT_LT(sizes("q8").second / cache, 0.52);
  EXPECT_REFUSED(sizes("q3"), "quantize must be q8 or q4, not 'q3'");
}

}  // namespace
}  // namespace fuselet::test
