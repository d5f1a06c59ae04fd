// Each mistake in a block file gets one line: the file, the line, the cause, and any suggestion.
#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

constexpr std::string_view kGoodBlock = R"(name: good
params: {hidden: 8, eps: 1e-5}
inputs:
  x: hidden
nodes:
  norm: {op: rms_norm, in: x, weight: norm.weight, eps: eps}
  proj: {op: linear, in: norm, weight: proj.weight, out: hidden}
  attn: {op: self_attention, in: proj, heads: 2, causal: true}
  y: {op: add, in: [x, attn]}
outputs: [y]
)";

struct Mistake {
  std::string_view good;
  std::string_view bad;
  int line;
  const char* cause;
};

constexpr Mistake kMistakes[] = {
    {"rms_norm", "rmsnorm", 6, "unknown op 'rmsnorm'; did you mean 'rms_norm'?"},
    {"self_attention", "self_atention", 8, "did you mean 'self_attention'?"},
    {"self_attention", "absent.yaml", 8, "there is no file 'absent.yaml'"},
    {"op: add, ", "", 9, "needs the key 'op'"},
    {"in: norm, ", "", 7, "needs the key 'in'"},
    {"{op: add, in: [x, attn]}", "add", 9, "must be a mapping"},
    {"eps: eps", "esp: eps", 6, "has no key 'esp'; did you mean 'eps'?"},
    {"heads: 2", "head: 2", 8, "did you mean 'heads'?"},
    {"outputs:", "output:", 10, "did you mean 'outputs'?"},
    {"out: hidden", "out:hidden", 7, "put a space after the colon"},
    {"eps: eps", "eps: 0,001", 6, "a decimal point and no comma"},
    {"eps: 1e-5", "eps: 0,001", 2, "a decimal point and no comma"},
    {"eps: 1e-5", "eps:1e-6, eps: 1", 2, "put a space after the colon"},
    {"eps: eps", "eps: eps, eps: 1", 6, "the key 'eps' appears twice"},
    {"  y: {", "  proj: {", 9, "the key 'proj' appears twice (first on line 7)"},
    {"  norm: {op: rms_norm, in: x", "  x: {op: relu, in: z", 6, "already taken"},
    {"in: norm", "in: nrom", 7, "no input or node 'nrom'; did you mean 'norm'?"},
    {"[y]", "[atn]", 10, "did you mean 'attn'?"},
    {"[y]", "[y, y]", 10, "'y' is listed twice"},
    {"[y]", "[]", 10, "at least one output"},
    {"in: x,", "in: attn,", 6, "cycle: 'norm' reads 'attn' reads 'proj' reads 'norm'"},
    {"[x, attn]", "[x, y]", 9, "cycle: 'y' reads 'y'"},
    {"[x, attn]", "[x]", 9, "add takes 2 inputs, but 'in' gives 1"},
    {"out: hidden", "out: 6", 9, "'x' is [tokens, 8] and 'attn' is [tokens, 6]"},
    {"out: hidden", "out: hiden", 7, "did you mean 'hidden'?"},
    {"out: hidden", "out: hidden / 3", 7, "expected a whole number"},
    {"out: hidden", "out: 0", 7, "must be at least 1"},
    {"out: hidden", "out: 2000000000", 7, "must have from 1 to"},
    {", out: hidden", "", 7, "needs the attribute 'out'"},
    {"x: hidden", "x: -1", 4, "input 'x'"},
    {"x: hidden", "x: {features: 8, type: complex}", 4, "int or float"},
    {"x: hidden", "x: {type: int}", 6, "'x' is int [tokens], but must be [tokens, features]"},
    {"eps: eps", "eps: -1", 6, "must not be negative"},
    {"eps: eps", "group: 3", 6, "whole groups of 3"},
    {"heads: 2, ", "", 8, "the param 'heads' needs a value"},
    {"heads: 2", "heads: hiden", 8, "did you mean 'hidden'?"},
    {"heads: 2", "heads: 3", 8, "a whole number"},
    {"heads: 2", "heads: 4, kv_heads: 3", 8, "4 query heads cannot share 3"},
    {"causal: true", "causal: ture", 8, "expected true or false, but got 'ture'"},
    {"causal: true", "window: 0", 8, "must be at least 1"},
    {"causal: true", "theta: 10, pairs: halff", 8, "did you mean 'half'?"},
    {"causal: true", "theta: 10, scaling: {rope_type: yarm}", 8, "did you mean 'yarn'?"},
    {"causal: true", "theta: 10, scaling: {divisors: [1]}", 8, "there are 1 for 2 pairs"},
    {"causal: true", "theta: 10, scaling: {divisors: [1, 1e-300]}", 8, "divisors[1] is 1e-300"},
    {"causal: true", "softcap: 1e38", 8, "must be positive and below 1e37"},
    {"{op: add, in: [x, attn]}", "{op: alibi, in: attn.heads.scores, slopes: [1, 1e300]}", 9,
     "slopes[1] is 1e+300, but must be finite in float32"},
    {"causal: true", "index: j", 8, "'index' needs 'repeat'"},
    {"causal: true", "repeat: 1e9", 8, "repeat is limited to"},
    {"weight: proj.weight", "weight: norm.weight", 7, "must be [8, 8] here, but [8]"},
    {"hidden: 8", "hidden: 2 * hidden", 2, "it depends on itself"},
    {"hidden: 8", "hidden: required", 2, "the param 'hidden' needs a value"},
    {"  proj:", "\tproj:", 7, "indented with a tab"},
    {"  proj:", "\u00A0\u00A0proj:", 7, "no-break space"},
    {"params: ", "params:\u00A0", 2, "no-break space"},
    {"name: good", "```yaml", 1, "Markdown fence"},
    {"in: x,", "in: *x,", 6, "not valid YAML"},
    {"outputs: [y]\n", "outputs: [y", 10, "cut off"},
    {"outputs: [y]\n", "outputs: [y]\n---\na: 1", 12, "several YAML documents"},
    {"name: good", "x-a: &a [*a]", 1, "an alias refers to itself"},
    {"{op: add, in: [x, attn]}",
     "{op: b, in: x}\nblocks: {b: {inputs: {x: 8}, nodes: {y: {op: b, in: x}}, outputs: y}}", 10,
     "does 'b' use itself?"},
};

TEST(BlockErrors, NameTheFileTheLineAndTheCause) {
  load(yaml(std::string(kGoodBlock)));
  for (const Mistake& mistake : kMistakes) {
    std::string text(kGoodBlock);
    text.replace(text.find(mistake.good), mistake.good.size(), mistake.bad);
    const std::string message = error_of([&] { load(yaml(text)); });
    EXPECT_TRUE(message.starts_with(fmt::format("block.yaml:{}: ", mistake.line)) &&
                message.find(mistake.cause) != std::string::npos &&
                message.find('\n') == std::string::npos)
        << "with " << mistake.bad << "\n"
        << message;
  }
}

TEST(BlockErrors, AFileThatIsCutOffAnywhereIsRefused) {
  for (size_t size = 0; size + 1 < kGoodBlock.size(); ++size) {
    EXPECT_REFUSED(load(yaml(std::string(kGoodBlock.substr(0, size)))), "block.yaml");
  }
}

TEST(BlockErrors, AFileThatWouldExpandWithoutBoundIsRefused) {
  std::string aliases = "x-0: &a0 [1, 1]\n";
  std::string lists = "inputs: {x: 1}\nparams:\n  p0: 1\n";
  for (int i = 1; i < 40; ++i) {
    aliases += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    lists += fmt::format("  p{0}: [p{1}, p{1}]\n", i, i - 1);
  }
  EXPECT_REFUSED(load(yaml(aliases)), "passes the limit");
  EXPECT_REFUSED(load(yaml(lists)), "a param is limited to");
  EXPECT_REFUSED(load(yaml(std::string(5000, '['))), "nesting is limited");
  EXPECT_REFUSED(load(yaml("inputs: {x: 16000000}\noutputs: y\n"
                           "nodes: {y: {op: linear, in: x, weight: w, out: 16000000}}")),
                 "the weights");
}

TEST(BlockErrors, WhatIsNoBlockFileIsCalledWhatItIs) {
  const TemporaryFolder folder;
  EXPECT_REFUSED(load(folder.path() / "absent.yaml"), "absent.yaml: cannot be read: No such file");
  EXPECT_REFUSED(load(folder.write("a.yaml", "# nothing\n")), "a.yaml: the file is empty");
  EXPECT_REFUSED(load(folder.write("b.yaml", "<!DOCTYPE html><html>")), "this is a web page");
  EXPECT_REFUSED(load(folder.write("c.safetensors", "")), "weights alone");
}

}  // namespace
}  // namespace fuselet::test
