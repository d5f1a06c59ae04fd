// Results that were worked out from the definitions, for mistakes that runtimes like this one make.
#include <cmath>
#include <numeric>

#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

struct KnownValues {
  const char* name;
  /// It may use the weights eye and twice, which are I₄ and 2·I₂. Its result is y.
  const char* nodes;
  Arrays inputs;
  std::vector<float> y;
};

Array row(const std::vector<float>& values) { return array_of({1, values.size()}, values); }
Array column(const std::vector<float>& values) { return array_of({values.size(), 1}, values); }

void expect_known(const KnownValues& known) {
  SCOPED_TRACE(known.name);
  const Array eye = array_of({4, 4}, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  const Array twice = array_of({2, 2}, {2, 0, 0, 2});
  std::string inputs;
  for (const auto& [name, array] : known.inputs) {
    inputs += name == "ids" ? "ids: {type: int, tokens: picks},"
                            : fmt::format("{}: {},", name, array.shape[1]);
  }
  const Target block = yaml(fmt::format(
      "x-eye: &eye {{op: linear, weight: eye, out: 4}}\ninputs: {{{}}}\nnodes: {{{}}}\noutputs: y",
      inputs, known.nodes));
  LoadOptions options{.tensors = {{"eye", eye}, {"twice", twice}}};
  const Float64Outputs reference(block, known.inputs, options);
  for_each_isa([&](const std::string& isa) {
    fused_and_unfused([&](bool fuse) {
      options.fuse = fuse;
      options.isa = isa;
      Session session(load(block, options));
      Arrays outputs = session.run(known.inputs);
      const std::vector<float>& y = outputs["y"].values;
      ASSERT_GE(y.size(), known.y.size());
      for (size_t i = 0; i < known.y.size(); ++i) {  // the last values, where there are many
        EXPECT_NEAR(y[y.size() - known.y.size() + i], known.y[i],
                    1e-6 * (1 + std::abs(known.y[i])));
      }
      reference.expect_near(outputs);
      if (!session.model().is_causal()) return;
      for (const size_t chunk : {1, 3}) {
        Arrays stepped = session.allocate_outputs(known.inputs);
        session.run_in_steps(chunk, known.inputs, stepped);
        expect_same_bits(stepped, outputs);
      }
    });
  });
}

TEST(KnownValues, Norms) {
  const KnownValues cases[] = {
      {"a large mean does not cancel",
       "n: {op: layer_norm, in: x}, y: {<<: *eye, in: n}",
       {{"x", row({40000, 40001, 40002, 40003})}},
       {-1.341635, -0.447212, 0.447212, 1.341635}},
      {"a norm's result that is still read is kept",
       "n: {op: rms_norm, in: x, eps: 0}, l: {op: linear, in: n, weight: twice, out: 2},"
       "s: {op: add, in: [l, n]}, y: {op: concat, in: [n, s]}",
       {{"x", row({3, 4})}},
       {0.848528, 1.131371, 2.545584, 3.394113}},
      {"each norm keeps its eps",
       "a: {op: rms_norm, in: x, eps: 1e-2}, b: {op: rms_norm, in: x}, c: {op: rms_norm, in: x,"
       "eps: 1e-6}, p: {<<: *eye, in: a}, q: {<<: *eye, in: b}, r: {<<: *eye, in: c},"
       "y: {op: concat, in: [p, q, r]}",
       {{"x", row({0.001, 0.001, 0.001, 0.001})}},
       {0.0099995, 0.301511, 0.301511, 0.301511, 0.301511, 0.707107, 0.707107, 0.707107,
        0.707107}}};
  for (const KnownValues& each : cases) expect_known(each);
}

TEST(KnownValues, Attention) {
  const Array zeros({4, 1});
  Array ramp({600, 1});
  std::iota(ramp.values.begin(), ramp.values.end(), 0);
  const char* kept = "y: {op: attention, in: [q, q, v, keep], head_dim: 1}";
  const KnownValues cases[] = {
      {"the scale is the one given",
       "y: {op: attention, in: [q, k, v], head_dim: 4, value_dim: 1, scale: 2}",
       {{"q", array_of({2, 4}, {1, 0, 0, 0, 1, 0, 0, 0})},
        {"k", array_of({2, 4}, {1, 0, 0, 0, 0, 0, 0, 0})},
        {"v", column({1, 0})}},
       {0.880797, 0.880797}},
      {"a mask is not a length",
       kept,
       {{"q", zeros}, {"v", column({1, 2, 4, 8})}, {"keep", column({0, 1, 0, 1})}},
       {5, 5, 5, 5}},
      {"a row that sees no key is zero, and hidden NaN changes nothing",
       "y: {op: attention, in: [q, k, v, keep], head_dim: 1, causal: true}",
       {{"q", zeros},
        {"k", column({NAN, 0, NAN, 0})},
        {"v", column({NAN, 2, NAN, 8})},
        {"keep", column({0, 1, 0, 1})}},
       {0, 2, 2, 5}},
      {"the first tiles of keys are all hidden",
       "y: {op: attention, in: [q, q, v], head_dim: 1, causal: true, window: 10}",
       {{"q", Array({600, 1})}, {"v", ramp}},
       {594.5}},
      {"a window of two holds two keys",
       "y: {op: attention, in: [q, q, v], head_dim: 1, causal: true, window: 2}",
       {{"q", zeros}, {"v", column({0, 1, 2, 3})}},
       {0, 0.5, 1.5, 2.5}},
      {"keys, values and scores may pass the range of f16",
       "y: {op: attention, in: [q, q, v], head_dim: 1, causal: true}",
       {{"q", column({1e5, 2e5})}, {"v", column({7e4, 9e4})}},
       {7e4, 9e4}}};
  for (const KnownValues& each : cases) expect_known(each);
}

// Denormals would be right too, but many times slower.
TEST(KnownValues, DenormalWeightsAndScoresFarBelowTheMaximumCountAsZero) {
  const Array tiny = array_of({64, 64}, std::vector(64 * 64, 1e-40F));
  const Array large = array_of({300, 64}, std::vector(300 * 64, 1e30F));
  const Target linear =
      yaml("{inputs: {x: 64}, nodes: {y: {op: linear, in: x, weight: w, out: 64}}, outputs: y}");
  const Target attention = yaml(
      "{inputs: {q: 1, k: 1, v: 1}, nodes: {y: {op: attention, in: [q, k, v], head_dim: 1}}, "
      "outputs: y}");
  const Arrays apart{{"q", column({1, 1})}, {"k", column({0, -100})}, {"v", column({0, 1e30})}};
  for_each_isa([&](const std::string& isa) {
    fused_and_unfused([&](bool fuse) {
      const LoadOptions options{.tensors = {{"w", tiny}}, .fuse = fuse, .threads = 2, .isa = isa};
      EXPECT_THAT(run_once(load(linear, options), {{"x", large}}).at("y").values,
                  ::testing::Each(0));
      EXPECT_THAT(run_once(load(attention, options), apart).at("y").values, ::testing::Each(0));
    });
  });
}

TEST(KnownValues, Rope) {
  const Arrays second{{"x", array_of({2, 4}, {0, 0, 0, 0, 1, 0, 0, 0})}};
  expect_known({"half",
                "l: {<<: *eye, in: x}, y: {op: rope, in: l, head_dim: 4}",
                second,
                {0.540302, 0, 0.841471, 0}});
  expect_known({"adjacent",
                "l: {<<: *eye, in: x}, y: {op: rope, in: l, head_dim: 4, pairs: adjacent}",
                second,
                {0.540302, 0.841471, 0, 0}});
  Array far({15963, 2});
  far.values[far.values.size() - 2] = 1;
  const Model model =
      load(yaml("{inputs: {x: 2}, nodes: {y: {op: rope, in: x, head_dim: 2}}, outputs: y}"));
  EXPECT_NEAR(run_once(model, {{"x", far}}).at("y").values[far.values.size() - 2], -0.908016, 1e-6);
}

TEST(KnownValues, RowsAndLookUps) {
  const Arrays padded{{"x", column({9, 1, 4, 7})}, {"keep", column({0, 1, 1, 0})}};
  const Array picks = array_of({3}, {2, -1, 0});
  const KnownValues cases[] = {
      {"pooling leaves hidden rows out",
       "a: {op: pool, in: [x, keep]}, b: {op: pool, in: [x, keep], mode: first},"
       "c: {op: pool, in: [x, keep], mode: last}, d: {op: pool, in: x, mode: max},"
       "y: {op: concat, in: [a, b, c, d]}",
       padded,
       {2.5, 1, 4, 9}},
      {"select counts back from the end",
       "y: {op: select, in: [x, ids]}",
       {{"x", column({9, 1, 4, 7})}, {"ids", picks}},
       {4, 7, 9}},
      {"positions pass over padding",
       "p: {op: positions, in: ids, padding_id: 0, offset: 1},"
       "e: {op: embedding, in: p, weight: eye, rows: 4, out: 4},"
       "y: {op: slice, in: e, start: 0, size: 3}",
       {{"ids", array_of({3}, {5, 0, 5})}},
       {0, 1, 0, 1, 0, 0, 0, 0, 1}},
      {"softmax over features",
       "y: {op: softmax, in: x}",
       {{"x", array_of({2, 2}, {1000, 1002, -INFINITY, -INFINITY})}},
       {0.119203, 0.880797, 0, 0}}};
  for (const KnownValues& each : cases) expect_known(each);
}

}  // namespace
}  // namespace fuselet::test
