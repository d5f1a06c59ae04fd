#include <clocale>
#include <set>

#include "models/yaml/embedded.h"
#include "tests/models/fixtures/fixture.h"

namespace fuselet::test {
namespace {

const std::vector<std::string>& fixture_names() {
  static const std::vector<std::string> names{
      "bert",        "gemma2", "gemma3",         "gemma3_text", "gpt2",
      "gpt2_scaled", "llama",  "llama_own_head", "llama_split", "mistral",
      "phi3",        "qwen2",  "qwen2_sliding",  "qwen3",       "roberta"};
  return names;
}

/// The fixture's weights under its version 4 config.json, with the first `from` replaced by `to`.
Model load_edited(const std::string& name, const std::string& from, const std::string& to,
                  LoadOptions options = {}) {
  options.weights = Fixture(name).folder;
  std::string config = read_file(options.weights / "config.v4.json");
  config.replace(config.find(from), from.size(), to);
  const TemporaryFolder folder;
  folder.write("config.json", config);
  return load(folder.path(), options);
}

class EachFixture : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Families, EachFixture, ::testing::ValuesIn(fixture_names()),
                         [](const auto& test) { return test.param; });

TEST_P(EachFixture, MatchesTransformers) {
  const Fixture fixture(GetParam());
  for_each_isa(
      [&](const std::string& isa) { fixture.expect_match(load(fixture.folder, {.isa = isa})); });
}

TEST_P(EachFixture, MatchesUnfused) {
  const Fixture fixture(GetParam());
  fixture.expect_match(load(fixture.folder, {.fuse = false}));
}

TEST_P(EachFixture, MatchesInTheSpellingOfTransformers4) {
  Fixture(GetParam()).expect_match(load_edited(GetParam(), "", ""));
}

TEST(Families, MemoryFollowsTheTokensUsedAndNotTheStatedContext) {
  const auto bytes = [](int context) {
    Session session(
        load(Fixture("qwen3").folder, {.params = {{"max_position_embeddings", context}}}));
    EXPECT_EQ(session.model().origin().context_length, context);
    session.step(session.model().random_inputs(20));
    return session.model().weight_bytes() + session.workspace_bytes() + session.cache_bytes();
  };
  EXPECT_EQ(bytes(131072), bytes(256));
}

// The stage `robustness` runs this under a German locale.
TEST(Families, MatchUnderTheEnvironmentsLocale) {
  std::setlocale(LC_ALL, "");
  RecordProperty("decimal_point", std::localeconv()->decimal_point);
  const Fixture fixture("llama");
  fixture.expect_match(load(fixture.folder));
  std::setlocale(LC_ALL, "C");
}

TEST(Families, EachHasAFixture) {
  std::set<std::string> built_in;
  for (const auto& file : models::embedded_families()) {
    if (!file.name.starts_with('_')) built_in.emplace(file.name);
  }
  std::set<std::string> tested;
  for (const std::string& name : fixture_names()) {
    tested.insert(load(Fixture(name).folder).origin().family);
  }
  EXPECT_EQ(tested, built_in);
}

TEST(Families, AModelKnowsItsOrigin) {
  const Fixture fixture("roberta");
  const Model model = load(fixture.folder);
  EXPECT_EQ(model.origin().path, fixture.folder);
  EXPECT_EQ(model.origin().config.find("hidden_act"), "gelu_new");
  EXPECT_EQ(model.origin().context_length, 60U);
  EXPECT_FALSE(model.is_decoder());
  EXPECT_EQ(load_edited("qwen2", ": 64", ": 16").origin().context_length, 64U);  // by YaRN
}

TEST(Families, ATiedHeadIsHeldOnceEvenIfItIsStoredTwice) {
  const size_t untied =
      load_edited("qwen3", "\"tie_word_embeddings\": true", "\"tie_word_embeddings\": false")
          .weight_bytes();
  constexpr size_t kHeadBytes = size_t{48} * 16 * 2;  // 37 rows, in panels of 16
  EXPECT_EQ(load(Fixture("qwen3").folder).weight_bytes(), untied - kHeadBytes);
}

TEST(Families, WhatIsNotImplementedIsRefusedByName) {
  const std::array<std::string, 4> cases[] = {
      {"llama", "\"llama\"", "\"mixtral\"", "model_type is 'mixtral', which fuselet does not"},
      {"llama", "\"llama\"", "\"_decoder\"", "model_type is '_decoder'"},
      {"llama", "model_type", "kind", "config.json: it names no model_type"},
      {"llama", "\"llama3\"", "\"dynamic\"", "rope_type is 'dynamic'"},
      {"llama", "\"factor\"", "\"mrope_section\": [1], \"factor\"", "unknown key 'mrope_section'"},
      {"llama", "{", R"({"hidden_act": "mish",)", "config.json: hidden_act is 'mish'"},
      {"llama", "{", R"({"quantization_config": {"quant_method": "awq"},)", "'awq'"},
      {"llama", "{", R"({"partial_rotary_factor": 0.5,)", "partial_rotary is 0.5"},
      {"llama", "{", R"({"num_local_experts": 8,)", "num_local_experts is 8"},
      {"llama", "\"hidden_size\": 16", R"("hidden_size": "16")", "hidden_size: expected a number"},
      {"llama", "0.01", "null", "rms_norm_eps is missing or null"},
      {"llama", "hidden_size", "width", "config.json: hidden_size is missing"},
      {"llama", "\"hidden_size\": 16", "\"hidden_size\": 32", "is [37, 16], but the graph needs"},
      {"llama", "layers\": 2", "layers\": 3", "no weight 'layers.2.input_layernorm.weight'"},
      {"llama", "layers\": 2", "layers\": 2000000000", "repeat is limited"},
      {"llama", "heads\": 4", "heads\": 0", "config.json: built-in"},
      {"llama", "embeddings\": true", "embeddings\": false", "no weight 'lm_head.weight'"},
      {"qwen2", "{", R"({"layer_types": ["full_attention", "linear_attention"],)",
       "layer_types is 'linear_attention'"},
      {"gemma2", "{", R"({"use_bidirectional_attention": true,)", "use_bidirectional_attention"},
      {"gemma3_text", "{", R"({"attn_logit_softcapping": 50,)", "attn_logit_softcapping is 50"},
      {"gemma3_text", "{", R"({"rope_parameters": {"rope_theta": 5},)", "rope_parameters is"},
      {"phi3", "\"su\"", "\"linear\"", "rope_type is 'linear'"},
      {"gpt2", "{", R"({"add_cross_attention": true,)", "add_cross_attention is true"},
      {"bert", "{", R"({"position_embedding_type": "relative_key",)", "'relative_key'"},
      {"roberta", "{", R"({"is_decoder": true,)", "is_decoder is true"}};
  for (const auto& item : cases) EXPECT_REFUSED(load_edited(item[0], item[1], item[2]), item[3]);
}

TEST(Families, AWrongPathSaysWhatToGive) {
  const Fixture fixture("llama");
  EXPECT_REFUSED(load(fixture.folder / "config.json"), "give the folder");
  EXPECT_REFUSED(load(fixture.folder / "model.safetensors"), "give the model's folder");
  const TemporaryFolder folder;
  EXPECT_REFUSED(load(folder.path()), "there is no config.json");
  const auto gguf = folder.write("a.gguf", "");
  EXPECT_REFUSED(load(folder.path()), "such as " + gguf.string());
  folder.write("config.json", read_file(fixture.folder / "config.json"));
  EXPECT_REFUSED(load(folder.path()), "there is no model.safetensors");
}

TEST(Families, NullIsNotTheSameAsAbsent) {
  const auto window = [](const std::string& setting) {
    const LoadOptions longer{.params = {{"max_position_embeddings", 5000}}};
    const Model model = load_edited("mistral", "\"sliding_window\": 5", setting, longer);
    Session session(model);
    const Arrays ids = model.random_inputs(4200);
    Arrays logits = session.allocate_outputs(ids, {.last_only = true});
    session.step(ids, logits, {.last_only = true});
    return logits.at("logits").values;
  };
  const auto absent = window(R"("other": 0)");
  EXPECT_EQ(absent, window(R"("sliding_window": 4096)"));
  EXPECT_NE(absent, window(R"("sliding_window": null)"));
}

TEST(Families, ParamsReplaceKeysOfTheConfiguration) {
  Fixture("mistral").expect_match(
      load_edited("mistral", "window\": 5", "window\": 9", {.params = {{"sliding_window", "5"}}}));
  EXPECT_REFUSED(load(Fixture("mistral").folder, {.params = {{"sliding_windw", 5}}}),
                 "did you mean 'sliding_window'");
}

TEST(Families, TheOneThatTheManualWritesMatchesTransformers) {
  std::string text;
  for (const std::string& sample : yaml_samples("docs/families.md")) text += sample;
  const TemporaryFolder folder;
  const LoadOptions options{.family = folder.write("granite.yaml", text)};
  const Fixture fixture("granite");
  fixture.expect_match(load(fixture.folder, options));
  fixture.expect_match(load(fixture.folder / "model.gguf", options));
}

TEST(Families, AUsersFileRunsWithoutARebuild) {
  const TemporaryFolder folder;
  folder.write("windowed.yaml",
               "extends: llama\n"
               "config: {reach: 4096}\n"
               "blocks: {layer: {nodes: {attn: {window: reach}}}}\n");
  const LoadOptions options{.family = folder.write("own.yaml", "extends: windowed.yaml\n")};
  const Model model =
      load_edited("mistral", "\"mistral\",\n  \"sliding_window\"", R"("new", "reach")", options);
  EXPECT_EQ(model.name(), "own");
  Fixture("mistral").expect_match(model);

  const std::array<std::string, 2> faults[] = {
      {"extends: lama", "own.yaml:1: there is no family 'lama'"},
      {"extends: own.yaml", "own.yaml:1: this family extends itself"},
      {"extends: llama\nconfg: {}", "own.yaml:2: a family has no key 'confg'"},
      {"extends: llama\nnodes:\n  norm: {epsilon: 1}", "own.yaml:3: node 'norm'"}};
  for (const auto& [text, message] : faults) {
    folder.write("own.yaml", text);
    EXPECT_REFUSED(load(Fixture("llama").folder, options), message);
  }
  EXPECT_REFUSED(load("examples/llama_layer.yaml", options), "not for a block");
}

}  // namespace
}  // namespace fuselet::test
