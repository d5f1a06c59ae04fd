#include "fuselet/generate.h"

#include <numeric>
#include <random>
#include <set>

#include "fuselet/perplexity.h"
#include "models/text/guesser.h"
#include "models/text/sampler.h"
#include "tests/support/text_models.h"

namespace fuselet::test {
namespace {

using ::testing::ElementsAre;

TokenIds random_ids(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  TokenIds ids(count);
  std::ranges::generate(ids, [&] { return int32_t(random() % kTinyVocabulary); });
  return ids;
}

Array logits_of(const Model& model, const TokenIds& ids) {
  return Session(model).run({{"ids", {ids.data(), {ids.size()}}}}).at("logits");
}

/// Runs the whole text again for each token, with no cache.
TokenIds naive_greedy(const Model& model, TokenIds ids, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const Array logits = logits_of(model, ids);
    const auto last = std::span(logits.values).last(kTinyVocabulary);
    ids.push_back(int32_t(std::ranges::max_element(last) - last.begin()));
  }
  return {ids.end() - ptrdiff_t(count), ids.end()};
}

TEST(Generate, CachesAndGuessesChangeNoToken) {
  const std::string long_rope = R"("original_max_position_embeddings": 250, "rope_scaling": {
      "rope_type": "longrope", "short_factor": [1, 1, 1, 1], "long_factor": [3, 5, 7, 9]},)";
  for (const auto& [type, settings] : std::vector<std::pair<std::string, std::string>>{
           {"llama", ""}, {"mistral", R"("sliding_window": 24,)"}, {"llama", long_rope}}) {
    SCOPED_TRACE(settings);
    const Model model = TinyModel(type, settings).load();
    Generator generator(model, std::nullopt);
    size_t accepted = 0;
    size_t guessed = 0;
    // Each prompt is a prefix of the next, or of the one before.
    for (const size_t length : {230, 270, 20}) {
      const TokenIds prompt = random_ids(length, 1);
      const TokenIds expected = naive_greedy(model, prompt, 60);
      const Generation result = generator.generate(prompt, {.max_tokens = 60});
      EXPECT_EQ(result.ids, expected);
      EXPECT_EQ(generator.generate(prompt, {.max_tokens = 60, .speculate = false}).ids, expected);
      accepted += result.accepted_tokens;
      guessed += result.guessed_tokens;
    }
    EXPECT_GT(accepted, 0);
    EXPECT_GT(guessed, accepted);
  }
}

class Generating : public ::testing::Test {
 protected:
  Generation run(const std::string& config, const Prompt& prompt, const GenerateOptions& options) {
    folder.write("generation_config.json", config);
    return Generator(model).generate(prompt, options);
  }

  TinyModel folder{"llama"};
  Model model = folder.load();
  Generator generator{model};
};

TEST_F(Generating, ReusesASharedPrefix) {
  TokenIds chat = random_ids(30, 2);
  const TokenIds reply = generator.generate(chat, {.max_tokens = 5}).ids;
  EXPECT_EQ(generator.generate(chat, {.max_tokens = 5}).reused_tokens, 29);
  chat.insert(chat.end(), reply.begin(), reply.end());
  chat.push_back(7);
  EXPECT_EQ(generator.generate(chat, {.max_tokens = 1}).reused_tokens, 34);
  ++chat[10];
  const Generation result = generator.generate(chat, {.max_tokens = 8});
  EXPECT_EQ(result.reused_tokens, 10);
  EXPECT_EQ(result.ids, naive_greedy(model, chat, 8));
}

TEST_F(Generating, APromptInABatchGetsWhatItGetsAlone) {
  std::vector<Prompt> prompts;
  prompts.reserve(7);
  for (uint32_t i = 0; i < 7; ++i) prompts.emplace_back(random_ids(1 + i * 37 % 50, i));
  for (const double temperature : {0.0, 0.7}) {
    GenerateOptions options{.max_tokens = 40, .temperature = temperature, .seed = 5, .batch = 3};
    options.stop_ids = random_ids(12, 9);
    std::vector<std::string> streamed(prompts.size());
    const auto results = generator.generate_batch(
        prompts, options, [&](const Piece& piece) { streamed[piece.prompt] += piece.text; });
    options.speculate = false;
    for (size_t i = 0; i < prompts.size(); ++i) {
      options.seed = 5 + i;
      const Generation alone = generator.generate(prompts[i], options);
      EXPECT_EQ(results[i].ids, alone.ids);
      EXPECT_EQ(streamed[i], alone.text);
    }
  }
}

TEST_F(Generating, NeitherThreadsNorGuessesChangeWhatIsDrawn) {
  const std::vector<Prompt> prompts{random_ids(9, 1), random_ids(30, 2), random_ids(2, 3)};
  GenerateOptions options{
      .max_tokens = 200, .temperature = 0.1, .repetition_penalty = 1.02, .seed = 7};
  const auto guessed =
      Generator(model, SessionOptions{.threads = 3}).generate_batch(prompts, options);
  options.speculate = false;
  const auto plain =
      Generator(model, SessionOptions{.threads = 1}).generate_batch(prompts, options);
  size_t accepted = 0;
  for (size_t i = 0; i < prompts.size(); ++i) {
    EXPECT_EQ(guessed[i].ids, plain[i].ids);
    accepted += guessed[i].accepted_tokens;
  }
  EXPECT_GT(accepted, 0);
}

TEST_F(Generating, HasOneStartToken) {
  EXPECT_EQ(generator.generate("ab", {.max_tokens = 0}).prompt_tokens, 2);
  EXPECT_EQ(generator.generate("<s>ab", {.max_tokens = 0}).prompt_tokens, 2);
  const Prompt bare("ab", {.add_special_tokens = false});
  EXPECT_EQ(generator.generate(bare, {.max_tokens = 0}).prompt_tokens, 1);
  EXPECT_REFUSED(generator.generate(TokenIds()), "the prompt is empty");
  EXPECT_EQ(run(R"({"bos_token_id": 9})", TokenIds(), {.max_tokens = 3}).ids,
            naive_greedy(model, {9}, 3));
}

TEST_F(Generating, FollowsTheGenerationConfig) {
  const TokenIds greedy = naive_greedy(model, {1, 263}, 12);
  const Generation stopped =
      run(fmt::format(R"({{"eos_token_id": [0, {}]}})", greedy[1]), "ab", {});
  EXPECT_THAT(stopped.ids, ElementsAre(greedy[0], greedy[1]));
  EXPECT_EQ(stopped.finish, Finish::stop_token);

  const std::string hot = R"({"do_sample": true, "temperature": 3, "max_new_tokens": 12})";
  const Generation drawn = run(hot, "ab", {});
  EXPECT_NE(drawn.ids, greedy);
  EXPECT_EQ(run(hot, "ab", {.seed = drawn.seed}).ids, drawn.ids);
  EXPECT_EQ(run(hot, "ab", {.temperature = 0}).ids, greedy);
  EXPECT_EQ(run(hot, "ab", {.top_k = 1}).ids, greedy);
  EXPECT_EQ(run(R"({"temperature": 3, "max_new_tokens": 12})", "ab", {}).ids, greedy);
  EXPECT_REFUSED(run(R"({"num_beams": 4})", "ab", {}), "generation_config.json: num_beams is 4");
  EXPECT_EQ(run(R"({"num_beams": 4})", "ab", {.max_tokens = 12, .model_defaults = false}).ids,
            greedy);
}

TEST_F(Generating, StaysWithinTheContext) {
  const Generation result = generator.generate(TokenIds(595, 7));
  EXPECT_EQ(result.ids.size(), 6);
  EXPECT_EQ(result.finish, Finish::context_full);
  EXPECT_REFUSED(generator.generate(TokenIds(601, 7)),
                 "601 tokens, but the model's context is 600");
}

TEST_F(Generating, RefusesBadRequests) {
  EXPECT_REFUSED(generator.generate(TokenIds{264}), "the id 264 is outside");
  EXPECT_REFUSED(generator.generate("ab", {.top_p = 1.5}), "top-p is 1.5");
  EXPECT_REFUSED(generator.generate("ab", {.temperature = NAN}), "the temperature is nan");
  EXPECT_REFUSED(Generator(model, std::nullopt).generate("ab"), "a prompt must be ids");
  EXPECT_REFUSED(Generator{TinyModel("bert").load()}, "needs a decoder");
}

TEST_F(Generating, GoesOnAfterACancelledCall) {
  std::atomic<bool> cancel = false;
  EXPECT_REFUSED(
      generator.generate("ab", {.cancel = &cancel}, [&](const Piece&) { cancel = true; }),
      "cancelled");
  EXPECT_EQ(generator.results()[0].ids.size(), 1);
  EXPECT_FALSE(generator.next());
  EXPECT_EQ(generator.generate("ab", {.max_tokens = 9}).ids, naive_greedy(model, {1, 263}, 9));
}

TEST(Sampler, DrawsFromWhatTheFiltersLeave) {
  // Five likely tokens, far apart in a vocabulary whose size is odd.
  const std::array<size_t, 5> places{1000, 3, 130, 129, 640};
  const std::array<double, 5> chances{0.4, 0.3, 0.15, 0.1, 0.05};
  const std::vector<std::pair<text::Sampling, std::array<double, 5>>> cases{
      {{.temperature = 0}, {1}},
      {{.temperature = 1, .top_k = 0}, chances},
      {{.temperature = 0.5}, {16, 9, 2.25, 1, 0.25}},
      {{.temperature = 1, .top_k = 3}, {40, 30, 15}},
      {{.temperature = 1, .top_k = 0, .top_p = 0.71}, {40, 30, 15}},
      {{.temperature = 1, .top_k = 3, .top_p = 0.8}, {40, 30}},
      {{.temperature = 1, .top_k = 0, .top_p = 0}, {1}},
      {{.temperature = 1, .top_k = 0, .min_p = 0.2}, {40, 30, 15, 10}},
      {{.repetition_penalty = 2, .temperature = 1}, {16, 30, 15, 10, 5}}};
  text::Sampler sampler;
  for (const auto& [sampling, weights] : cases) {
    constexpr int kDraws = 4000;
    std::map<size_t, int> counts;
    for (int draw = 0; draw < kDraws; ++draw) {
      std::vector<float> logits(1001, -40);
      for (size_t i = 0; i < places.size(); ++i) logits[places[i]] = float(std::log(chances[i]));
      ++counts[sampler.pick(logits, TokenIds{1000, 1000}, sampling, draw)];
    }
    for (size_t i = 0; i < places.size(); ++i) {
      const double share = weights[i] / std::accumulate(weights.begin(), weights.end(), 0.0);
      EXPECT_NEAR(counts[places[i]], kDraws * share, 4 * std::sqrt(kDraws * share * (1 - share)));
    }
    EXPECT_EQ(counts.size(), places.size());
  }
  std::vector<float> damaged(300, NAN);
  for (const double temperature : {0, 1}) {
    EXPECT_REFUSED(sampler.pick(damaged, {}, {.temperature = temperature}, 0), "not finite");
  }
}

TEST(Sampler, TopKKeepsTheKGreatestWhateverItsSize) {
  std::vector<float> given(701);
  std::iota(given.begin(), given.end(), 0.0F);
  std::ranges::shuffle(given, std::mt19937(1));
  text::Sampler sampler;
  for (const size_t count : {1, 2, 7, 40, 200, 400}) {
    std::set<float> drawn;
    for (size_t seed = 0; seed < 20 * count; ++seed) {
      std::vector<float> logits = given;
      drawn.insert(given[sampler.pick(logits, {}, {.temperature = 1e6, .top_k = count}, seed)]);
    }
    EXPECT_EQ(drawn.size(), count);
    EXPECT_EQ(*drawn.begin(), float(given.size() - count));
  }
}

TEST(Sampler, EachSeedAndPlaceHasADrawOfItsOwn) {
  text::Sampler sampler;
  const TokenIds history(10);
  std::set<int32_t> drawn;
  for (size_t i = 0; i < 100; ++i) {
    std::vector<float> logits(20'000);
    drawn.insert(
        sampler.pick(logits, {history.data(), i % 10}, {.temperature = 1, .top_k = 0}, i / 10));
  }
  EXPECT_GT(drawn.size(), 96);
}

TEST(Guesser, GuessesFurtherAsAQuotationGoesOnAndNotAtAllInNoise) {
  text::Guesser guesser;
  TokenIds tokens(100);
  std::iota(tokens.begin(), tokens.end(), 0);
  const auto guesses_after = [&](int32_t id) {
    tokens.push_back(id);
    guesser.follow(tokens);
    TokenIds longer = tokens;
    guesser.guess(longer, 15);
    return TokenIds(longer.begin() + std::ssize(tokens), longer.end());
  };
  EXPECT_THAT(guesses_after(10), ElementsAre());
  guesses_after(11);
  EXPECT_THAT(guesses_after(12), ElementsAre(13));
  for (int32_t id = 13; id < 50; ++id) guesses_after(id);
  EXPECT_EQ(guesses_after(50), TokenIds(&tokens[51], &tokens[51 + 15]));

  size_t wasted = 0;
  for (const int32_t id : random_ids(2000, 1)) wasted += guesses_after(id % 12).size();
  EXPECT_LT(wasted, 40);
}

TEST(Perplexity, MatchesItsDefinition) {
  const TinyModel folder("llama");
  const Model model = folder.load();
  const Model reference = TinyModel("llama", "", 600, 100).load();
  const auto log_probabilities = [](const Array& logits, size_t row) {
    const auto values = std::span(logits.values).subspan(row * kTinyVocabulary, kTinyVocabulary);
    double total = 0;
    for (const double value : values) total += std::exp(value);
    std::vector<double> logs;
    for (const double value : values) logs.push_back(value - std::log(total));
    return logs;
  };
  const TokenIds ids = random_ids(800, 3);
  double surprise = 0;
  double divergence = 0;
  for (const TokenIds& window : {TokenIds(ids.data(), &ids[600]), TokenIds(&ids[600], &ids[799])}) {
    const Array ours = logits_of(model, window);
    const Array theirs = logits_of(reference, window);
    for (size_t i = 4; i < window.size(); ++i) {
      const auto q = log_probabilities(ours, i - 1);
      const auto p = log_probabilities(theirs, i - 1);
      surprise -= q[window[i]];
      for (size_t id = 0; id < p.size(); ++id) divergence += std::exp(p[id]) * (p[id] - q[id]);
    }
  }
  const Perplexity result = perplexity(
      model, ids, {.context = 600, .skip = 4, .max_tokens = 799, .reference = reference});
  EXPECT_EQ(result.scored_tokens, 791);
  EXPECT_NEAR(std::log(result.perplexity), surprise / 791, 1e-5);
  EXPECT_NEAR(result.comparison.value().kl_divergence, divergence / 791, 1e-5);
  EXPECT_LT(result.comparison.value().top1_agreement, 0.1);

  const auto on_threads = [&](size_t threads) {
    return perplexity(model, ids, {.session = {.threads = threads}}).perplexity;
  };
  EXPECT_EQ(on_threads(1), on_threads(3));

  // Each window has the start token, so all of a text's own tokens are scored.
  const Perplexity same = perplexity(model, "ab ab ab ab ab", {.context = 3, .reference = model});
  EXPECT_EQ(same.scored_tokens, 5);
  EXPECT_EQ(same.windows, 3);
  EXPECT_EQ(same.comparison.value().kl_divergence, 0);
  EXPECT_EQ(same.comparison.value().top1_agreement, 1);
  EXPECT_REFUSED(perplexity(model, ""), "the text has 0 tokens");
  EXPECT_REFUSED(perplexity(model, "ab", {.context = 601}), "601 tokens is more than the model's");
}

}  // namespace
}  // namespace fuselet::test
