#include <nlohmann/json.hpp>
#include <set>

#include "fuselet/fuselet.h"
#include "profile/outline.h"
#include "profile/pass.h"
#include "tests/support/support.h"

namespace fuselet {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const char* const kLayer = "examples/llama_layer.yaml";
const LoadOptions kSmall{
    .params = {{"hidden", 64}, {"heads", 4}, {"kv_heads", 2}, {"head_dim", 16}, {"ffn", 96}}};

/// Thirty layers, every other one with a window and all with a fusion that must be refused.
const Target::Yaml kStack{R"(name: stack
inputs: {x: 32}
blocks:
  layer:
    params: {window: null}
    inputs: {x: 32}
    nodes:
      norm: {op: rms_norm, in: x, group: 16}
      attn: {op: self_attention, in: norm, heads: 2, causal: true, window: window}
      y: {op: add, in: [x, attn]}
    outputs: [y]
nodes:
  layers: {op: layer, in: x, repeat: 30, prefix: $i., window: 4 if i % 2 == 0 else null}
outputs: [layers]
)",
                          "stack.yaml"};

ProfileOptions quickly(std::vector<Workload> workloads = {{.tokens = 8}}) {
  return {
      .workloads = std::move(workloads),
      .seconds = 0,
      .limits = Limits{
          .float32_gflops = 100, .int8_gops = 600, .memory_gb_per_s = 10, .cache_gb_per_s = 50}};
}

const NodeProfile& node_named(const GraphProfile& graph, const std::string& name) {
  return graph.nodes.at(std::ranges::find(graph.nodes, name, &NodeProfile::name) -
                        graph.nodes.begin());
}

void expect_fits_terminal(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100) << line;
  EXPECT_THAT(text, Not(testing::ContainsRegex("nan|inf|\x1b")));
}

TEST(Profile, EveryUnfusedNodeStandsBesideOneFusedNode) {
  for (const Profile& report : {profile(kLayer, kSmall, quickly()), profile(kStack, {}, quickly()),
                                profile("examples/bert_stack.yaml", {}, quickly())}) {
    const Comparison& result = report.headline();
    std::vector<int> seen(result.unfused.nodes.size());
    for (const NodeProfile& node : result.fused.nodes) {
      EXPECT_GT(node.median_ms, 0);
      for (const size_t origin : node.origins) {
        ++seen.at(origin);
        EXPECT_EQ(result.unfused.nodes[origin].turns.size(), node.turns.size());
      }
    }
    EXPECT_THAT(seen, testing::Each(1)) << report.name;
    EXPECT_LT(result.max_abs_diff, 1e-4 * result.max_abs_value);
    EXPECT_LT(result.fused.total(&NodeProfile::bytes), result.unfused.total(&NodeProfile::bytes));
    expect_fits_terminal(report.text());
  }
}

TEST(Profile, CostsFollowFromShapes) {
  const Target::Yaml block{
      "inputs: {x: 64}\nnodes: {y: {op: linear, in: x, weight: w, out: 32}}\noutputs: [y]"};
  const Profile report =
      profile(block, {},
              quickly({{.tokens = 2}, {.tokens = 500, .batch = 2}, {.tokens = 3, .decode = true}}));
  const NodeProfile& few = report.sweep[0].fused.nodes[0];
  EXPECT_EQ(few.flops, 2 * 2 * 64 * 32);
  EXPECT_EQ(few.bytes, 4 * (64 * 32 + 2 * (64 + 32)));
  EXPECT_DOUBLE_EQ(few.memory_ms, few.bytes / 10e6);
  EXPECT_STREQ(few.bound(), "memory");
  const NodeProfile& many = report.sweep[1].fused.nodes[0];
  EXPECT_DOUBLE_EQ(many.compute_ms, 2 * 1000 * 64 * 32 / 100e6);
  EXPECT_STREQ(many.bound(), "compute");
  EXPECT_EQ(report.sweep[2].fused.nodes[0].bytes, 3 * 4 * (64 * 32 + 64 + 32));
}

TEST(Profile, EachNodeOfAQuantisedGraphMeetsThePeakOfItsOwnPrecision) {
  LoadOptions load = kSmall;
  load.quantize = "q8";
  const Comparison result = profile(kLayer, load, quickly()).headline();
  const auto expect = [](const NodeProfile& node, const char* precision, double flops,
                         double peak) {
    EXPECT_EQ(node.precision, precision) << node.name;
    EXPECT_DOUBLE_EQ(node.compute_ms, flops / peak / 1e6) << node.name;
  };
  // Of 8 tokens, 36 pairs are causal. There are 4 heads of 16.
  expect(node_named(result.fused, "h"), "int8", 2 * 8 * 64 * 64, 600);
  expect(node_named(result.fused, "attn.heads"), "int16", 2 * 36 * 4 * (16 + 16), 300);
  expect(node_named(result.unfused, "attn.heads.scores"), "float32", 2 * 64 * 4 * 16, 100);
}

TEST(Profile, OnlyLinearsMeetThePeakOfPairedProducts) {
  ProfileOptions options = quickly();
  options.limits->paired_gflops = 150;
  const Comparison result = profile(kLayer, {}, options).headline();
  EXPECT_EQ(node_named(result.fused, "h").peak_gflops, ops::this_cpu().pairs_products ? 150 : 100);
  EXPECT_EQ(node_named(result.fused, "attn.heads").peak_gflops, 100);
}

TEST(Profile, AGraphAgainstItselfHasTheSameResultsAndCosts) {
  LoadOptions load = kSmall;
  load.fuse = false;
  const Comparison result = profile(kLayer, load, quickly()).headline();
  EXPECT_EQ(result.max_abs_diff, 0);
  EXPECT_EQ(result.fused.workspace_bytes, result.unfused.workspace_bytes);
  EXPECT_EQ(result.fused.total(&NodeProfile::bytes), result.unfused.total(&NodeProfile::bytes));
}

TEST(Profile, ThePlannedWorkspaceIsTheOneThatASessionTakes) {
  const Model model = load(kLayer, kSmall);
  for (const Workload& workload : {Workload{40, 3}, Workload{5, 2, 0, true}}) {
    profiler::Pass pass(model, workload);
    pass.run();
    EXPECT_EQ(profiler::workspace_bytes(model, workload), pass.session().workspace_bytes());
  }
}

TEST(Profile, RepeatedLayersAreShownOnce) {
  const Profile report = profile(kStack, {}, quickly());
  const GraphProfile& fused = report.headline().fused;
  EXPECT_EQ(fused.schedule.size(), 120);
  std::vector<size_t> repeats;
  repeats.reserve(fused.nodes.size());
  for (const NodeProfile& node : fused.nodes) repeats.push_back(node.turns.size());
  EXPECT_THAT(repeats, ElementsAre(30, 30, 15, 30, 15));
  EXPECT_EQ(node_named(fused, "layers.*.norm").flops, 30 * 4 * 8 * 32);
  const std::string text = explain(kStack).text;
  EXPECT_THAT(text, HasSubstr("refused\n  stack.yaml:8: norm_into_linear of 'layers.*.norm' x30: "
                              "it works on groups of 16, not on whole rows\n"));
  EXPECT_THAT(text + report.text(), Not(HasSubstr("layers.7")));
  // Each of BERT's layers takes in the last norm of the one before.
  EXPECT_THAT(
      explain("examples/bert_stack.yaml", {.params = {{"layers", 4}, {"hidden", 12}, {"ffn", 8}}})
          .text,
      HasSubstr("y.*.attn.q_proj,k_proj,v,y.* ="));
  EXPECT_EQ(profiler::without_layer_numbers("a.12.fc1.2x,b.3,'c.4'.5"), "a.*.fc1.2x,b.*,'c.*'.*");
}

TEST(Profile, ASweepGoesOnPastWhatDoesNotFit) {
  ProfileOptions options = quickly({{.tokens = 1 << 20}, {.tokens = 4}, {.tokens = 512}});
  options.memory = 4 << 20;
  options.ablate = true;
  std::vector<double> progress;
  options.progress = [&](double done, const std::string& /*next*/) { progress.push_back(done); };
  const Profile report = profile(kLayer, kSmall, options);
  EXPECT_FALSE(report.sweep[0].fused.fits);
  EXPECT_EQ(report.headline().workload.tokens, 4);
  EXPECT_GT(report.sweep[2].fused.median_ms, 0);
  EXPECT_FALSE(report.sweep[2].speedup);
  EXPECT_THAT(report.text(), HasSubstr("unfused does not fit in memory"));
  EXPECT_THAT(report.text(), HasSubstr("does not fit in memory without it"));
  expect_fits_terminal(report.text());
  EXPECT_EQ(json::parse(report.json())["sweep"][2]["speedup"], nullptr);
  EXPECT_EQ(progress.size(), 3 * (1 + report.sweep[0].ablations.size()));
  EXPECT_TRUE(std::ranges::is_sorted(progress));

  options.workloads = {{.tokens = 512}};
  expect_fits_terminal(profile(kLayer, kSmall, options).text());
  options.workloads = {{.tokens = 1 << 20}};
  EXPECT_REFUSED(profile(kLayer, kSmall, options), "not enough memory");
  EXPECT_REFUSED(profile(kLayer, kSmall, quickly({{.tokens = 0}})), "at least one token");
  EXPECT_REFUSED(profile(kLayer, kSmall, quickly({})), "at least one workload");
}

TEST(Profile, AblationTimesTheRulesThatMatchedAndAreOn) {
  ProfileOptions options = quickly();
  options.ablate = true;
  LoadOptions load = kSmall;
  load.disabled_rules = {"epilogue"};
  const Profile report = profile(kLayer, load, options);
  std::map<std::string, Ablation> rules;
  for (const Ablation& ablation : report.headline().ablations) rules[ablation.rule] = ablation;
  EXPECT_FALSE(rules.contains("epilogue"));
  EXPECT_FALSE(rules.at("sliced_linear").speedup);
  EXPECT_TRUE(rules.at("online_attention").speedup);
  EXPECT_EQ(rules.at("online_attention").extra_nodes, 4);
}

TEST(Profile, TheTraceHasALaneForEachThreadWithWorkInsideItsNode) {
  LoadOptions load = kSmall;
  load.threads = 2;
  const Profile report = profile(kLayer, load, quickly({{.tokens = 64}}));
  const json events = json::parse(report.trace())["traceEvents"];
  std::set<std::string> lanes;
  std::map<int, size_t> nodes;
  size_t work = 0;
  json node;
  for (const json& event : events) {
    if (event["name"] == "thread_name") lanes.insert(event["args"]["name"].get<std::string>());
    if (event["ph"] != "X") continue;
    if (event["tid"] == 0) {
      node = event;
      ++nodes[event["pid"]];
      continue;
    }
    ++work;
    EXPECT_EQ(event["name"], node["name"]);
    EXPECT_GE(event["ts"], node["ts"]);
    EXPECT_LE(double(event["ts"]) + double(event["dur"]),
              double(node["ts"]) + double(node["dur"]) + 1e-6);
  }
  EXPECT_THAT(lanes, testing::IsSupersetOf({"nodes", "thread 1", "thread 2"}));
  EXPECT_EQ(nodes[1], report.headline().fused.schedule.size());
  EXPECT_EQ(nodes[2], report.headline().unfused.schedule.size());
  EXPECT_GE(work, nodes[1] + nodes[2]);
}

TEST(Reports, NamesStayText) {
  const std::string name = "</script><b>&\"x\\\x1b";
  Builder block(name + std::string(200, 'y'));
  block.output(name, block.input(name, 16)("relu"));
  const Profile report = profile(block, {}, quickly());
  expect_fits_terminal(report.text());
  EXPECT_EQ(json::parse(report.json())["fused"]["nodes"][0]["inputs"][0], name);
  EXPECT_THAT(report.html(), Not(HasSubstr("<b>")));
  EXPECT_TRUE(json::accept(report.trace()));
  EXPECT_THAT(explain(block).dot, HasSubstr(R"(label="</script><b>&amp;\"x\\ ")"));
}

TEST(Pass, EveryRunStartsAtTheDepth) {
  for (const Model& model : {load(kLayer, kSmall), load(kStack)}) {
    profiler::Pass pass(model, {.tokens = 5, .batch = 2, .depth = 600, .decode = true});
    EXPECT_EQ(pass.session().position(1), 600);
    pass.run();
    const Arrays first = pass.outputs();
    pass.run();
    EXPECT_EQ(pass.session().position(1), 605);
    EXPECT_EQ(pass.outputs().begin()->second.values, first.begin()->second.values);
  }
}

TEST(Bench, RatesCountEverySequence) {
  const json result = json::parse(
      bench(load(kLayer, kSmall), {.workload = {6, 3, 20}, .decode = 4, .seconds = 0}).json());
  EXPECT_NEAR(double(result["prefill_tokens_per_s"]) * double(result["median_ms"]), 18e3, 1e-6);
  EXPECT_GT(result["decode_tokens_per_s"], 0);
  EXPECT_REFUSED(bench(load("examples/bert_block.yaml"), {{.tokens = 1}, 1, 0}), "not causal");
}

TEST(Limits, BandwidthFallsWithSize) {
  const Limits limits{.memory_gb_per_s = 10,
                      .gb_per_s_by_size = {{100, 90}, {200, 30}, {400, 50}, {800, 9}}};
  EXPECT_EQ(limits.gb_per_s(1), 90);
  EXPECT_EQ(limits.gb_per_s(199), 90);
  EXPECT_EQ(limits.gb_per_s(200), 50);
  EXPECT_EQ(limits.gb_per_s(1e12), 10);
}

TEST(Check, EveryValueOfTheExamplesIsWithinTolerance) {
  for (const Check& result : {check(kLayer, kSmall), check("examples/bert_block.yaml"),
                              check("examples/cross_attention.yaml")}) {
    EXPECT_EQ(result.departure(), nullptr) << result.text();
    EXPECT_GT(result.values.back().error, 0);
    EXPECT_TRUE(result.values.back().fused);
  }
}

TEST(Check, NamesTheFirstNodeThatDeparts) {
  // Float32 cannot hold x beside 2^27 x, so taking the latter away again loses it.
  const Target::Yaml block{R"(inputs: {x: 4}
nodes:
  large: {op: scale, in: x, by: 134217728}
  sum: {op: add, in: [large, x]}
  minus: {op: scale, in: large, by: -1}
  lost: {op: add, in: [sum, minus]}
  y: {op: relu, in: lost}
outputs: [y])"};
  const Array x = test::array_of({1, 4}, {1, 2, 3, 4});
  const Check result = check(block, {}, {.inputs = {{"x", x}}});
  EXPECT_THAT(result.text(), HasSubstr("block.yaml:6: node 'lost'"));
  EXPECT_EQ(json::parse(result.json())["departure"]["error"], 1);
  EXPECT_EQ(check(block, {}, {.tolerance = 2}).departure(), nullptr);
  for (const size_t tokens : {1, 600}) {
    const Array batch({2, tokens, 4});
    EXPECT_REFUSED(check(block, {.threads = 2}, {.inputs = {{"x", batch}}}),
                   "one sequence, but has 2");
  }
}

}  // namespace
}  // namespace fuselet
