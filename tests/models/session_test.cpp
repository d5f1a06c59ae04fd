#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

TEST(Examples, MatchFloat64FusedAndUnfused) {
  const Params small{{"hidden", 48}, {"heads", 4}, {"kv_heads", 2}, {"head_dim", 12}, {"ffn", 80}};
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("examples")) {
    if (entry.path().extension() != ".yaml") continue;
    SCOPED_TRACE(entry.path());
    const std::string text = read_file(entry.path());
    LoadOptions options;
    for (const auto& [name, value] : small) {
      if (text.find(name + ": ", text.find("params:")) < text.find("inputs:")) {
        options.params[name] = value;
      }
    }
    const Model model = load(entry.path(), options);
    Arrays inputs = model.random_inputs(21);
    for (const Model::Port& port : model.inputs()) {
      if (!port.optional) continue;
      Array& keep = inputs[port.name] = Array({21, 1});
      std::fill_n(keep.values.begin() + 2, 15, 1);
    }
    const Float64Outputs expected(entry.path(), inputs, options);
    expected.expect_near(run_once(model, inputs));
    options.fuse = false;
    expected.expect_near(run_once(load(entry.path(), options), inputs));
    ++count;
  }
  EXPECT_GE(count, 6);
}

TEST(Session, TakesABatchAsIndependentSequences) {
  Session session(small_llama());
  Array x = random_array({3, 5, 48}, 1);
  Array y = session.run({{"x", x}}).at("y");
  EXPECT_EQ(y.shape, x.shape);
  x.shape = y.shape = {15, 48};
  EXPECT_TRUE(same_bits(rows_of(y, 5, 5), session.run({{"x", rows_of(x, 5, 5)}}).at("y")));
  EXPECT_EQ(session.run({{"x", Array({0, 48})}}).at("y").shape, (Dims{0, 48}));
  EXPECT_EQ(session.run({{"x", Array({0, 5, 48})}}).at("y").shape[0], 0);
}

TEST(Session, ReadsAnyLayoutAndWritesOnlyTheRowsItIsGiven) {
  Session session(small_llama());
  const Array x = random_array({6, 48}, 1);
  const Arrays expected = session.run({{"x", x}});
  std::vector<double> transposed(x.values.size());
  std::vector<float> padded(size_t{6} * 50, NAN);
  std::vector<char> unaligned(1 + x.values.size() * sizeof(float));
  std::memcpy(&unaligned[1], x.values.data(), unaligned.size() - 1);
  for (size_t i = 0; i < x.values.size(); ++i) {
    transposed[i % 48 * 6 + i / 48] = padded[i / 48 * 50 + i % 48] = x.values[i];
  }
  for (const ConstTensor& view : {ConstTensor(transposed.data(), DType::f64, x.shape, {1, 6}),
                                  ConstTensor(padded.data(), DType::f32, x.shape, {50, 1}),
                                  ConstTensor(&unaligned[1], DType::f32, x.shape)}) {
    expect_same_bits(session.run({{"x", view}}), expected);
  }
  const Tensor y(padded.data(), DType::f32, x.shape, {50, 1});
  session.run({{"x", x}}, {{"y", y}});
  EXPECT_TRUE(same_bits(y, expected.at("y")));
  EXPECT_EQ(std::ranges::count_if(padded, [](float value) { return std::isnan(value); }), 12);
}

TEST(Session, RefusesBadArgumentsAndWorksOn) {
  Session session(load("examples/bert_block.yaml", {.params = {{"hidden", 24}, {"ffn", 8}}}));
  Array x = random_array({4, 24}, 1);
  Array y({3, 24});
  const Arrays expected = session.run({{"x", x}});
  const std::vector<size_t> lengths{1, 2};
  EXPECT_REFUSED(session.run({{"x", x}, {"kep", x}}), "no input 'kep'; did you mean 'keep'?");
  EXPECT_REFUSED(session.run({{"keep", Array({4})}}), "the input 'x' is missing");
  EXPECT_REFUSED(session.run({{"x", x}, {"x", x}}), "given twice");
  EXPECT_REFUSED(session.run({{"x", Array({24, 4})}}), "is [24, 4], but must be [tokens, 24]");
  EXPECT_REFUSED(session.run({{"x", x}, {"keep", Array({3})}}), "disagree");
  EXPECT_REFUSED(session.run({{"x", x, lengths}}), "add up to 3, but it has 4 rows");
  EXPECT_REFUSED(session.run({{"x", {nullptr, DType::f32, x.shape}}}), "has no data");
  EXPECT_REFUSED(session.run({{"x", x}}, {{"z", y}}), "no output 'z' (known: y)");
  EXPECT_REFUSED(session.run({{"x", x}}, {{"y", y}}), "must be f32 [4, 24]");
  EXPECT_REFUSED(session.run({{"x", x}}, {{"y", x}}), "overlaps an input");
  expect_same_bits(session.run({{"x", x}}), expected);
}

TEST(Session, RefusesIdsThatAreNotInTheTable) {
  Session session(
      load(yaml("inputs: {ids: {type: int}}\noutputs: y\n"
                "nodes: {y: {op: embedding, in: ids, weight: e, rows: 5, out: 4}}")));
  for (const float id : {5.0F, -1.0F}) {
    EXPECT_REFUSED(session.run({{"ids", array_of({1}, {id})}}), "block.yaml:3: node 'y'");
  }
  for (const float id : {0.5F, NAN, 1e10F}) {
    EXPECT_REFUSED(session.run({{"ids", array_of({1}, {id})}}), "the input 'ids'");
  }
}

TEST(Builder, GivesTheBitsOfTheSameBlockInYaml) {
  Builder block;
  const Value x = block.input("x", 48);
  const Value h = x + x("rms_norm", {{"weight", "input_layernorm.weight"}})(
                          "self_attention", {{"prefix", "self_attn."},
                                             {"heads", 4},
                                             {"kv_heads", 2},
                                             {"causal", true},
                                             {"theta", 100000}});
  const Value normal = h("rms_norm", {{"weight", "post_attention_layernorm.weight"}});
  block.output("y", h + normal("gated_ffn", {{"prefix", "mlp."}, {"width", 80}}));
  const Arrays inputs{{"x", random_array({7, 48}, 1)}};
  expect_same_bits(run_once(load(block), inputs), run_once(small_llama(), inputs));
}

TEST(Builder, TakesIntegers) {
  Builder block;
  block.output("y", block.input("x", 1)("select", {block.integer_input("at", "picks")}, {}));
  const Arrays inputs{{"x", array_of({3, 1}, {5, 6, 7})}, {"at", array_of({2}, {2, 0})}};
  EXPECT_THAT(run_once(load(block), inputs).at("y").values, ::testing::ElementsAre(7, 5));
}

TEST(Builder, ThrowsAtTheCallThatMakesTheMistake) {
  Builder block;
  const Value x = block.input("x", 8);
  EXPECT_REFUSED(load(block), "has no output");
  EXPECT_REFUSED(x("slu"), "did you mean 'silu'?");
  EXPECT_REFUSED(x("gated_fn", {{"width", 4}}), "did you mean 'gated_ffn'?");
  EXPECT_REFUSED(x("ffn", {{"widht", 4}}), "did you mean 'width'?");
  EXPECT_REFUSED(x("linear", {{"weight", "w"}}), "needs the attribute 'out'");
  EXPECT_REFUSED(x + block.input("z", 4), "their shapes must be equal");
  EXPECT_REFUSED(x + Builder().input("x", 8), "different builders");
}

TEST(Builder, AnInputMayBeAnOutputAndAValueTwo) {
  Builder block;
  const Value x = block.input("x", 2);
  const Value doubled = x + x;
  block.output("a", x);
  block.output("b", doubled);
  block.output("c", doubled);
  const Array twice = array_of({1, 2}, {2, 4});
  const Array given = array_of({1, 2}, {1, 2});
  expect_same_bits(run_once(load(block), {{"x", given}}),
                   {{"a", given}, {"b", twice}, {"c", twice}});
}

}  // namespace
}  // namespace fuselet::test
