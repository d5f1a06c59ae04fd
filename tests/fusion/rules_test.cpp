#include <set>

#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

struct RuleCase {
  const char* rule;
  /// Over the input x of 32 features. `*a` and `*b` are linears to 32 features.
  const char* nodes;
  const char* outputs;
  /// The fused graph.
  const char* ops;
  /// Empty if the rule fires.
  const char* refusal = "";
};

#define SCORES "s: {op: scores, in: [x, x], head_dim: 8}, "
#define ATTEND(scores) "p: {op: softmax, in: " scores "}, y: {op: attend, in: [p, x], head_dim: 8}"
#define GATED \
  "g: {<<: *a, in: x}, u: {<<: *b, in: x}, s: {op: silu, in: g}, y: {op: mul, in: [s, u]}"
#define SLICES(start)                                              \
  "w: {<<: *a, in: x}, p: {op: slice, in: w, start: 0, size: 20}," \
  "q: {op: slice, in: w, start: " start ", size: 32 - " start "}"

constexpr RuleCase kRuleCases[] = {
    {"online_attention", SCORES ATTEND("s"), "y", "attention(4/4x8)"},
    {"online_attention",
     SCORES
     "a: {op: scale, in: s, by: 0.3}, b: {op: softcap, in: a, cap: 2}, c: {op: alibi, in: b},"
     "m: {op: mask, in: c, causal: true, window: 3}," ATTEND("m"),
     "y", "attention(4/4x8 cap 2 alibi causal window 3)"},
    {"online_attention",
     SCORES "a: {op: softcap, in: s, cap: 2}, b: {op: scale, in: a, by: 3}," ATTEND("b"), "y",
     "scores(4/4x8); softcap(2); scale(3); softmax; attend(4/4x8)", "'b' (scale(3)) cannot follow"},
    {"online_attention",
     SCORES "m: {op: mask, in: s, causal: true}, a: {op: softcap, in: m, cap: 2}," ATTEND("a"), "y",
     "scores(4/4x8); mask(causal); softcap(2); softmax; attend(4/4x8)", "cannot follow 'm'"},
    {"online_attention", SCORES "p: {op: sigmoid, in: s}, y: {op: attend, in: [p, x], head_dim: 8}",
     "y", "scores(4/4x8); sigmoid; attend(4/4x8)", "'p' (sigmoid) cannot follow 's'"},
    {"online_attention", SCORES ATTEND("s"), "[y, p]", "scores(4/4x8); softmax; attend(4/4x8)",
     "'p' is an output, so the scores must be stored"},
    {"online_attention",
     SCORES "p: {op: softmax, in: s}, y: {op: attend, in: [p, x], head_dim: 16}", "y",
     "scores(4/4x8); softmax; attend(4/2x16)", "different numbers of heads"},

    {"sliced_linear", SLICES("20"), "[p, q]", "linear(20 bias | 12 bias)"},
    {"sliced_linear", SLICES("10"), "[p, q]", "linear(32 bias); slice(0:20); slice(10:32)",
     "overlap"},
    {"sliced_linear", SLICES("20"), "[p, q, w]", "linear(32 bias); slice(0:20); slice(20:32)",
     "it is an output"},

    {"sibling_linears", "p: {<<: *a, in: x}, q: {<<: *b, in: x}", "[p, q]", "linear(32 bias | 32)"},

    {"norm_into_linear", "n: {op: rms_norm, in: x, weight: n}, y: {<<: *b, in: n}", "y",
     "rms_norm+linear(32)"},
    {"norm_into_linear",
     "n: {op: layer_norm, in: x, weight: g, bias: c}, p: {<<: *b, in: n}, y: {op: add, in: [p, n]}",
     "[y, n]", "layer_norm+linear(32); add"},
    {"norm_into_linear", "n: {op: rms_norm, in: x, group: 8}, y: {<<: *b, in: n}", "y",
     "rms_norm; linear(32)", "groups of 8"},
    {"norm_into_linear", "n: {op: rms_norm, in: x}, r: {op: relu, in: n}, y: {<<: *b, in: r}", "y",
     "rms_norm; relu; linear(32)", "no linear reads"},
    {"norm_into_linear", "n: {op: rms_norm, in: x}, r: {op: relu, in: n}, y: {<<: *b, in: n}",
     "[r, y]", "rms_norm+linear(32); relu"},

    {"gated_activation", GATED, "y", "linear(32 gate(32 bias silu))"},
    {"gated_activation", GATED, "[y, u]", "linear(32 bias silu | 32); mul", "'u' is an output"},

    {"epilogue",
     "p: {<<: *a, in: x}, n: {op: rms_norm, in: p, group: 8}, r: {op: rope, in: n, head_dim: 8},"
     "g: {op: gelu, in: r}, y: {op: add, in: [x, g]}",
     "y", "linear(32 bias rms_norm rope gelu add)"},
    {"epilogue", "p: {<<: *b, in: x}, y: {op: relu, in: p}", "[y, p]", "linear(32); relu",
     "'p' is an output"},
    {"epilogue", "p: {<<: *b, in: x}, y: {op: mul, in: [p, p]}", "y", "linear(32); mul", "both of"},
    {"epilogue", "p: {<<: *b, in: x}, y: {op: tanh, in: p, repeat: 17}", "y",
     "linear(32 tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh tanh); "
     "tanh",
     "at most 16 steps"},
};

TEST(Rules, FireOrSayWhyNotAndKeepTheResult) {
  const Arrays inputs{{"x", random_array({19, 32}, 1)}};
  std::set<std::string> fired;
  for (const RuleCase& each : kRuleCases) {
    SCOPED_TRACE(fmt::format("{} -> {}", each.nodes, each.outputs));
    const Target block =
        yaml(fmt::format("x-a: &a {{op: linear, weight: a.weight, bias: true, out: 32}}\n"
                         "x-b: &b {{op: linear, weight: b.weight, out: 32}}\n"
                         "inputs: {{x: 32}}\nnodes: {{{}}}\noutputs: {}",
                         each.nodes, each.outputs));
    const Model model = load(block);
    EXPECT_EQ(fmt::format("{}", fmt::join(ops_of(model), "; ")), each.ops);
    std::vector<std::string> refusals;
    for (const fusion::Decision& decision : model.compiled().decisions) {
      if (decision.rule == each.rule) refusals.push_back(decision.refusal);
    }
    const Model without = load(block, {.disabled_rules = {each.rule}});
    if (*each.refusal == '\0') {
      fired.emplace(each.rule);
      EXPECT_THAT(refusals, Contains(""));
      EXPECT_NE(ops_of(without), ops_of(model));
    } else {
      EXPECT_THAT(refusals, Contains(HasSubstr(each.refusal)));
    }
    const Float64Outputs expected(block, inputs);
    expected.expect_near(run_once(model, inputs));
    expected.expect_near(run_once(without, inputs));
  }
  EXPECT_THAT(fired, ::testing::UnorderedElementsAreArray(fusion::rule_names()));
}

TEST(Rules, AnUnknownNameGetsASuggestion) {
  EXPECT_REFUSED(small_llama({.disabled_rules = {"epilog"}}), "did you mean 'epilogue'?");
}

TEST(Fusion, ALlamaLayerBecomesFiveNodesThatStandForAllTheOthers) {
  const Model model = small_llama();
  EXPECT_THAT(ops_of(model),
              ElementsAre("rms_norm+linear(48 rope | 24 rope | 24)", "attention(4/2x12 causal)",
                          "linear(48 add)", "rms_norm+linear(80 gate(80 silu))", "linear(48 add)"));
  std::multiset<size_t> origins;
  for (const runtime::Node& node : model.compiled().graph().nodes) {
    origins.insert(node.origins.begin(), node.origins.end());
  }
  const size_t unfused = ops_of(small_llama({.fuse = false})).size();
  EXPECT_EQ(origins.size(), unfused);
  for (size_t i = 0; i < unfused; ++i) EXPECT_EQ(origins.count(i), 1) << i;
}

TEST(Fusion, TwoBertBlocksKeepOnlyTheirLastLayerNorm) {
  const Model model =
      load("examples/bert_stack.yaml", {.params = {{"hidden", 32}, {"heads", 4}, {"ffn", 48}}});
  const auto attention = StartsWith("attention(");
  const char* up = "layer_norm+linear(48 bias gelu)";
  const char* residual = "linear(32 bias add)";
  EXPECT_THAT(ops_of(model),
              ElementsAre("linear(32 bias | 32 bias | 32 bias)", attention, residual, up, residual,
                          "layer_norm+linear(32 bias | 32 bias | 32 bias)", attention, residual, up,
                          residual, "layer_norm"));
}

TEST(Fusion, AttentionNeverStoresItsScores) {
  constexpr size_t kTokens = 1024;
  constexpr size_t kScoreBytes = 4 * kTokens * kTokens * sizeof(float);
  fused_and_unfused([](bool fuse) {
    Session session(small_llama({.fuse = fuse, .threads = 2}));
    session.run(session.model().random_inputs(kTokens));
    EXPECT_TRUE(fuse ? session.workspace_bytes() < kScoreBytes / 4
                     : session.workspace_bytes() > kScoreBytes)
        << session.workspace_bytes();
  });
}

}  // namespace
}  // namespace fuselet::test
