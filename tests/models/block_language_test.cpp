#include <locale>

#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

/// The y of a block without weights, for an x of one 1.
float result_of(const Target& block, const Params& params = {}) {
  return run_once(load(block, {.params = params}), {{"x", array_of({1, 1}, {1})}})
      .at("y")
      .values[0];
}

Target scaled_by(const std::string& expression) {
  return yaml(fmt::format(R"(
params: {{later: a * 2, a: 3, flag: true, none: null, word: silu, sizes: [4, 5], table: {{k: 7}}}}
inputs: {{x: 1}}
nodes:
  y:
    op: scale
    in: x
    by: {}
outputs: [y])",
                          expression));
}

TEST(Expressions, HaveTheseValues) {
  const std::pair<const char*, float> cases[] = {
      {"1 + 2 * 3", 7},
      {"(1 + 2) * 3", 9},
      {"10 - 3 - 2", 5},
      {"7 / 2", 3.5},
      {"-a * -2", 6},
      {"-1 % 3", 2},
      {"later", 6},
      {"010", 10},
      {"0x10 + 1_000", 1016},
      {"1e-2", 0.01},
      {"1E+2-1", 99},
      {".5", 0.5},
      {"'0.125'", 0.125},
      {"ceil(a * 8 / 5) + floor(2.5) + sqrt(16)", 11},
      {"min(a, 2) + max(a, 2) + pow(2, a) + log(1)", 13},
      {"1 if a >= 3 and not a > 3 else 2", 1},
      {"1 if a != 3 else 2 if flag or 1 / 0 > 1 else 3", 2},
      {"1 if word == 'silu' and 4 in sizes and 'k' in table else 2", 1},
      {"none ?? a", 3},
      {"table.absent ?? table.k", 7},
      {"(none | table).k", 7},
      {"sizes[1] + len(sizes)", 7},
      {"features(x)", 1}};
  for (const auto& [text, value] : cases)
    EXPECT_FLOAT_EQ(result_of(scaled_by(text)), value) << text;
}

TEST(Expressions, OrTheseErrors) {
  const std::pair<const char*, const char*> cases[] = {
      {"latr", "there is no param 'latr'; did you mean 'later'?"},
      {"sqr(4)", "did you mean 'sqrt'?"},
      {"1 / (a - 3)", "divides by zero"},
      {"sqrt(-1)", "not a finite number"},
      {"1e39", "finite in float32"},
      {"0,125", "a decimal point and no comma"},
      {"1.2.3", "'1.2.3' is not a number"},
      {"2 a", "'a' is not expected"},
      {"(1", "')' is missing"},
      {"1 +", "it ends too soon"},
      {"1 if a else 2", "expected true or false, but got 3"},
      {"flag", "expected a number, but got true"},
      {"sizes[2]", "no item 2 in a list of 2"},
      {"min(1)", "takes 2"}};
  for (const auto& each : cases) {
    EXPECT_THAT(
        error_of([&] { load(scaled_by(each.first)); }),
        ::testing::AllOf(::testing::StartsWith("block.yaml:"), ::testing::HasSubstr(each.second)));
  }
  EXPECT_REFUSED(load(scaled_by(std::string(100, '(') + "1")), "nested more than");
}

TEST(Params, AreReplacedBeforeOthersReadThem) {
  EXPECT_EQ(result_of(scaled_by("later"), {{"a", 5}}), 10);
  EXPECT_EQ(result_of(scaled_by("later"), {{"a", "sizes[0] + 010"}}), 28);
  EXPECT_REFUSED(result_of(scaled_by("a"), {{"latter", 5}}), "did you mean 'later'?");
}

TEST(Yaml, NumbersIgnoreTheLocale) {
  struct German final : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new German});
  EXPECT_EQ(result_of(scaled_by("0.125")), 0.125);
  std::locale::global(before);
}

TEST(Yaml, WordsThatLookLikeBooleansMayBeNames) {
  EXPECT_EQ(result_of(yaml(R"(
params: {n: 2, on: 3}
inputs: {x: 1}
nodes:
  y: {op: add, in: [no, n]}
  n: {op: scale, in: x, by: n}
  no: {op: scale, in: n, by: on}
outputs: [y])")),
            8);
}

TEST(Yaml, OwnKeysWinOverMergedOnesAndEarlierOverLater) {
  EXPECT_EQ(result_of(yaml(R"(
x-two: &two {op: scale, by: 2}
x-five: &five {by: 5, in: x}
inputs: {x: 1}
nodes:
  a: {<<: [*two, *five]}
  y: {by: 7, <<: *two, in: a}
outputs: [y])")),
            14);
}

TEST(Yaml, IsReadAsEditorsSaveIt) {
  const std::string clean =
      "# café\nparams:\n  a: 3\ninputs: {x: 1}\nnodes:\n  y: {op: scale, in: x,\n      by: a}\n"
      "outputs: [y]\n";
  const auto with_line_ends = [&](const std::string& end) {
    std::string text;
    for (const char c : clean) text += c == '\n' ? end : std::string(1, c);
    return text;
  };
  const auto utf16 = [](const std::string& ascii) {
    std::string text = "\xFF\xFE";
    for (const char c : ascii) text += {c, '\0'};
    return text;
  };
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, "---\n" + clean + "...\n", clean + "---\n", "name:\n" + clean,
        with_line_ends("\r\n"), with_line_ends("\r"), with_line_ends(" \t\n\n"),
        utf16(clean.substr(clean.find('\n')))}) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(EXPECT_EQ(result_of(yaml(text)), 3));
  }
}

TEST(Blocks, RepeatWithAnIndexAndSkipWithWhen) {
  const Target block = yaml(R"(
params: {layers: 3}
inputs: {x: 1}
blocks:
  layer:
    params: {by: required, twice: false}
    inputs: {x: any}
    nodes:
      a: {op: scale, in: x, by: by}
      b: {op: add, in: [a, a], when: twice}
    outputs: [b]
nodes:
  y: {op: layer, in: x, repeat: layers, index: j, by: j + 2, twice: j == 1}
outputs: [y])");
  EXPECT_EQ(result_of(block), 2 * 3 * 2 * 4);
  EXPECT_EQ(result_of(block, {{"layers", 0}}), 1);
}

TEST(Blocks, ComeFromOtherFilesAndShowTheirInnerValues) {
  const TemporaryFolder folder;
  folder.write("parts/half.yaml",
               "{inputs: {x: 1}, nodes: {y: {op: scale, in: x, by: 0.5}}, outputs: y}");
  folder.write("parts/quarter.yaml",
               "{inputs: {x: 1}, nodes: {a: {op: half.yaml, in: x}, y: {op: half.yaml, in: a}}, "
               "outputs: y}");
  EXPECT_EQ(result_of(folder.write("main.yaml",
                                   "{inputs: {x: 1}, nodes: {y: {op: add, in: [q, q.a]}, "
                                   "q: {op: parts/quarter.yaml, in: x}}, outputs: y}")),
            0.75);
}

TEST(Blocks, PutTheirPrefixesBeforeWeightNames) {
  const Model model = load(yaml(R"(
params: {part: mlp}
inputs: {x: 4}
nodes:
  y: {op: ffn, in: x, repeat: 2, prefix: h.$(i + 1).$part., width: 4, bias: i == 1, up_name: fc}
outputs: y)"));
  std::vector<std::string> names;
  for (const runtime::Node& node : model.compiled().graph().nodes) {
    for (const runtime::WeightRef& weight : node.op->weights()) names.push_back(weight.name);
  }
  EXPECT_THAT(names, ::testing::ElementsAre("h.1.mlp.fc.weight", "h.1.mlp.down_proj.weight",
                                            "h.2.mlp.fc.weight", "h.2.mlp.fc.bias",
                                            "h.2.mlp.down_proj.weight", "h.2.mlp.down_proj.bias"));
}

TEST(Blocks, InTheManualRun) {
  for (const char* page : {"README.md", "docs/blocks.md"}) {
    for (const std::string& sample : yaml_samples(page)) {
      const Model model = load(yaml(sample));
      EXPECT_EQ(run_once(model, model.random_inputs(3)).at("y").shape[0], 3) << page;
    }
  }
}

}  // namespace
}  // namespace fuselet::test
