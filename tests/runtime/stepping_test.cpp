// tests/fusion steps through random graphs. These are the cases that they do not reach.
#include <numeric>

#include "runtime/executor.h"
#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

Model attention_with(const std::string& settings, bool fuse = true) {
  return load(yaml(fmt::format("inputs: {{x: 16}}\noutputs: y\nnodes:\n  y: {{op: self_attention, "
                               "in: x, heads: 2, kv_heads: 1, theta: 100, {}}}",
                               settings)),
              {.fuse = fuse});
}

Array step_rows(Session& session, const Array& x, size_t first, size_t count) {
  return session.step({{"x", rows_of(x, first, count)}}).at("y");
}

TEST(Stepping, HasTheBitsOfOnePassAcrossChunksKeyBlocksAndRings) {
  const Arrays inputs{{"x", random_array({2, 600, 16}, 1)}};
  fused_and_unfused([&](bool fuse) {
    for (const char* settings : {"causal: true", "causal: true, window: 40, alibi: true"}) {
      Session session(attention_with(settings, fuse));
      const Arrays whole = session.run(inputs);
      for (const size_t chunk : {1, 37, 256}) {
        SCOPED_TRACE(fmt::format("{}; {} at a time", settings, chunk));
        Arrays stepped = session.allocate_outputs(inputs);
        session.run_in_steps(chunk, inputs, stepped);
        expect_same_bits(stepped, whole);
      }
      session.reset();
      expect_same_bits(session.step(inputs), whole);
      EXPECT_EQ(session.position(1), 600);
    }
  });
}

TEST(Chunks, ALargeRaggedBatchGivesEachSequenceItsOwnBits) {
  const Model model = load(yaml(R"(
inputs: {x: 8, memory: {features: 8, tokens: source}}
nodes:
  q: {op: linear, in: x, weight: w, out: 8}
  s: {op: scores, in: [q, memory], head_dim: 4}
  p: {op: softmax, in: s}
  y: {op: attend, in: [p, memory], head_dim: 4}
  m: {op: silu, in: memory}
outputs: [y, p, m])"),
                           {.threads = 2});
  std::vector<size_t> lengths(60);
  std::vector<size_t> sources(60);
  for (size_t i = 0; i < 60; ++i) {
    lengths[i] = 1 + i * 37 % 200;
    sources[i] = 1 + i % 5;
  }
  const Array x = random_array({std::reduce(lengths.begin(), lengths.end()), 8}, 1);
  const Array memory = random_array({std::reduce(sources.begin(), sources.end()), 8}, 2);
  Session session(model);
  const Arrays together = session.run({{"x", x, lengths}, {"memory", memory, sources}});

  std::map<std::string, std::vector<float>> alone;
  for (size_t i = 0, row = 0, source = 0; i < 60; row += lengths[i], source += sources[i++]) {
    const Arrays inputs{{"x", rows_of(x, row, lengths[i])},
                        {"memory", rows_of(memory, source, sources[i])}};
    for (const auto& [name, array] : run_once(model, inputs)) {
      alone[name].insert(alone[name].end(), array.values.begin(), array.values.end());
    }
  }
  for (const auto& [name, array] : together) {
    EXPECT_TRUE(std::ranges::equal(array.values, alone.at(name))) << name;
  }
}

TEST(Chunks, TheWorkspaceDoesNotGrowWithALargeBatch) {
  const Model model = small_llama({.threads = 2});
  Session session(model);
  session.run(model.random_inputs(5, 600));
  const size_t bytes = session.workspace_bytes();
  for (const auto& [tokens, batch] : {std::pair{5, 1200}, {4, 200}, {1, 600}}) {
    session.run(model.random_inputs(tokens, batch));
    EXPECT_EQ(session.workspace_bytes(), bytes) << tokens << " x " << batch;
  }
}

TEST(Stepping, EqualRopesShareTheirAnglesOnEitherSideOfTheLastAttention) {
  const Target block = yaml(R"(
inputs: {x: 16}
nodes:
  a: {op: rope, in: x, head_dim: 8, theta: 100}
  b: {op: rope, in: a, head_dim: 8, theta: 7}
  c: {op: self_attention, in: b, heads: 2, theta: 100, causal: true}
  y: {op: rope, in: c, head_dim: 8, theta: 100}
outputs: y)");
  Session session(load(block));
  EXPECT_EQ(session.model().compiled().program.shared_angles.size(), 2);
  const Arrays inputs{{"x", random_array({9, 16}, 1)}};
  const Array all = session.run(inputs).at("y");
  Arrays last = session.allocate_outputs(inputs, {.last_only = true});
  session.run(inputs, last, {.last_only = true});
  EXPECT_TRUE(same_bits(last.at("y"), rows_of(all, 8, 1)));
}

TEST(Stepping, PositionsGoOnFromEarlierSteps) {
  Session session(load(yaml(R"(
inputs: {ids: {type: int}}
nodes:
  at: {op: positions, in: ids, offset: 2}
  a: {op: embedding, in: ids, weight: words, rows: 50, out: 8}
  b: {op: embedding, in: at, weight: places, rows: 12, out: 8}
  y: {op: add, in: [a, b]}
outputs: y)")));
  const Arrays inputs = session.model().random_inputs(10);
  Arrays stepped = session.allocate_outputs(inputs);
  session.run_in_steps(3, inputs, stepped);
  expect_same_bits(stepped, session.run(inputs));
  EXPECT_REFUSED(session.step(session.model().random_inputs(1)), "block.yaml:6: node 'b'");
  EXPECT_EQ(session.position(), 10);
}

TEST(Stepping, CausalityIsWorkedOutFromTheGraph) {
  const std::pair<const char*, bool> cases[] = {
      {"p: {op: softmax, in: m}", true},
      {"p: {op: exp, in: m}", true},
      {"a: {op: add, in: [m, s]}, p: {op: softmax, in: a}", true},
      {"a: {op: softmax, in: m}, p: {op: mul, in: [a, s]}", true},
      {"p: {op: softmax, in: s}", false},
      {"a: {op: softcap, in: m, cap: 5}, p: {op: softmax, in: a}", false},
      {"a: {op: softmax, in: m}, p: {op: softmax, in: a}", false},
      {"a: {op: softmax, in: s}, b: {op: mask, in: a, causal: true}, p: {op: exp, in: b}", false},
      {"a: {op: mask, in: s, window: 2}, p: {op: softmax, in: a}", false}};
  const Arrays inputs{{"x", random_array({9, 4}, 1)}};
  for (const auto& [nodes, causal] : cases) {
    SCOPED_TRACE(nodes);
    Session session(load(yaml(fmt::format(
        "inputs: {{x: 4}}\noutputs: y\nnodes: {{s: {{op: scores, in: [x, x], head_dim: 4}}, "
        "m: {{op: mask, in: s, causal: true}}, {}, y: {{op: attend, in: [p, x], head_dim: 4}}}}",
        nodes))));
    EXPECT_EQ(session.model().is_causal(), causal);
    if (!causal) {
      EXPECT_REFUSED(session.step(inputs), "lets a token see later ones");
      continue;
    }
    Arrays stepped = session.allocate_outputs(inputs);
    session.run_in_steps(2, inputs, stepped);
    expect_same_bits(stepped, session.run(inputs));
  }
  EXPECT_FALSE(
      load(yaml("{inputs: {x: 4}, nodes: {y: {op: pool, in: x}}, outputs: y}")).is_causal());
}

TEST(Stepping, RewindingForgetsLaterTokensAndRunLeavesTheCacheAlone) {
  const Array x = random_array({30, 16}, 1);
  fused_and_unfused([&](bool fuse) {
    Session session(attention_with("causal: true", fuse));
    Array poison({25, 16});
    std::ranges::fill(poison.values, NAN);
    step_rows(session, x, 0, 21);
    step_rows(session, poison, 0, 25);
    EXPECT_EQ(session.rewind(21), 21);
    const Array whole = session.run({{"x", x}}).at("y");
    EXPECT_TRUE(same_bits(step_rows(session, x, 21, 9), rows_of(whole, 21, 9)));
    EXPECT_REFUSED(session.rewind(31), "the sequence has 30 tokens");
    EXPECT_REFUSED(session.step(session.model().random_inputs(1, 2)), "reset the session first");
  });
}

TEST(Stepping, TheCacheFollowsTheTokensUsedAndAWindowBoundsIt) {
  const Array x = random_array({100, 16}, 1);
  const auto bytes_after = [&](Session& session, size_t tokens) {
    while (session.position() < tokens) step_rows(session, x, 0, 100);
    return session.cache_bytes();
  };
  Session full(attention_with("causal: true"));
  EXPECT_EQ(full.cache_bytes(), 0);
  const size_t early = bytes_after(full, 100);
  EXPECT_GT(bytes_after(full, 1500), 4 * early);

  Session windowed(attention_with("causal: true, window: 8"));
  EXPECT_LE(bytes_after(windowed, 1500), early);
  EXPECT_EQ(windowed.rewind(1499), 1499);
  EXPECT_EQ(windowed.rewind(100), 0);
}

TEST(Stepping, ACancelledStepAddsNothing) {
  struct Canceller final : runtime::Observer {
    std::atomic<bool> cancel = false;
    void after(size_t node, const runtime::Frame& /*frame*/) override { cancel = node >= 1; }
  } canceller;
  const Array x = random_array({20, 16}, 1);
  Session session(attention_with("causal: true"));
  step_rows(session, x, 0, 12);
  EXPECT_REFUSED(session.step({{"x", random_array({5, 16}, 2)}}, {},
                              {.cancel = &canceller.cancel, .observer = &canceller}),
                 "cancelled");
  EXPECT_EQ(session.position(), 12);
  EXPECT_TRUE(
      same_bits(step_rows(session, x, 12, 8), rows_of(session.run({{"x", x}}).at("y"), 12, 8)));
}

}  // namespace
}  // namespace fuselet::test
