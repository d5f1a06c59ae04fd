// What threads may share, and what happens when they share what they may not.
#include "fuselet/embed.h"
#include "fuselet/generate.h"
#include "runtime/executor.h"
#include "tests/concurrency/threads.h"
#include "tests/support/blocks.h"
#include "tests/support/text_models.h"

namespace fuselet::test {
namespace {

TEST_F(Concurrency, ThreadsLoadAndRunEveryKindOfKernelAtOnce) {
  const std::array<LoadOptions, 4> ways{
      {{}, {.fuse = false}, {.quantize = "q8"}, {.quantize = "q4"}}};
  const Arrays inputs{{"x", random_array({300, 48}, 1)}};  // two blocks of keys
  const auto outputs = [&](LoadOptions options, size_t threads) {
    options.threads = threads;
    Session session(small_llama(options));
    Arrays both = session.step(inputs);
    both["next"] = session.step({{"x", rows_of(inputs.at("x"), 0, 1)}}).at("y");
    return both;
  };
  on_threads(ways.size(),
             [&](size_t i) { expect_same_bits(outputs(ways[i], 3), outputs(ways[i], 1)); });
}

TEST_F(Concurrency, ThreadsShareATokenizerAndGenerateFromOneModel) {
  const TinyModel folder("llama");
  const Model model = folder.load();
  // A long word, and a short one twice, fill both of the tokenizer's caches.
  const std::string text = std::string(2000, 'a') + "b ab ab é";
  const GenerateOptions options{.max_tokens = 8};
  const TokenIds ids = Tokenizer(folder.path()).encode(text);
  const TokenIds generated = Generator(model).generate("ab ab", options).ids;
  const Tokenizer shared(folder.path());
  on_threads(4, [&](size_t /*index*/) {
    EXPECT_EQ(shared.encode(text), ids);
    EXPECT_EQ(shared.decode(ids), text);
    EXPECT_EQ(Generator(model, shared).generate("ab ab", options).ids, generated);
  });
}

TEST_F(Concurrency, AnEmbedderGivesItsThreadsWholeBatches) {
  const TinyModel folder("bert");
  const Model model = folder.load();
  std::vector<std::string> texts(400);
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = fmt::format("{:a<30}", i);
  EXPECT_TRUE(same_bits(Embedder(model, {.threads = 2}).embed(texts).vectors,
                        Embedder(model, {.threads = 1}).embed(texts).vectors));
}

TEST_F(Concurrency, AnotherThreadCanCancelACallButNotJoinIt) {
  struct Intruder final : runtime::Observer {
    std::function<void()> act;
    void after(size_t /*node*/, const runtime::Frame& /*frame*/) override { std::jthread{act}; }
  } intruder;
  Session session(small_llama(), {.threads = 2});
  const Arrays inputs = session.model().random_inputs(40);
  std::atomic<bool> cancel = false;
  intruder.act = [&] {
    EXPECT_REFUSED(session.run(inputs), "this session is in use");
    cancel = true;
  };
  EXPECT_REFUSED(session.step(inputs, {}, {.cancel = &cancel, .observer = &intruder}), "cancelled");
  expect_same_bits(session.step(inputs), run_once(session.model(), inputs));
}

}  // namespace
}  // namespace fuselet::test
