#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

void expect_product(size_t rows, size_t inputs, size_t outputs, DType dtype) {
  SCOPED_TRACE(
      fmt::format("[{}, {}] by {} [{}, {}]", rows, inputs, name_of(dtype), outputs, inputs));
  const size_t seed = rows + inputs + outputs;
  const Guarded x(random_array({rows, inputs}, seed), placement(seed));
  const Guarded weight(random_array({outputs, inputs}, seed + 1), placement(seed / 3), dtype);
  const Values expected = reference::linear(widen(x), widen(weight));
  for_each_context([&](const Context& context) {
    const PackedWeight packed(context, weight);
    const Guarded y(rows, outputs, placement(seed / 2));
    const Segment segment{{&packed}, y};
    run_linear(context, x, {.segments = {&segment, 1}});
    EXPECT_TRUE(matches(y, expected, 4e-6));
  });
}

TEST(Linear, MatchesTheReferenceInEveryTileShape) {
  for (size_t rows = 1; rows <= 17; ++rows) {
    for (size_t panels = 1; panels <= 9; ++panels) {
      for (const DType dtype : kFloatTypes) {
        expect_product(rows, 5 + rows % 2, 16 * panels + (rows + panels) % 3 - 1, dtype);
      }
    }
  }
}

TEST(Linear, MatchesTheReferenceAtEveryDepth) {
  for (const size_t inputs :
       {1, 2, 3, 15, 16, 17, 31, 32, 33, 255, 256, 257, 512, 513, 577, 4099}) {
    for (const DType dtype : kFloatTypes) expect_product(1 + inputs % 7, inputs, 19, dtype);
  }
  expect_product(5, 40, 1, DType::bf16);
}

TEST(Linear, MatchesTheReferenceAcrossBlocksOfRows) {
  for (const size_t rows : {31, 63, 64, 65, 127, 128, 129, 255, 256, 257, 259, 520}) {
    expect_product(rows, 9, 21, kFloatTypes[rows % 3]);
  }
}

TEST(Linear, PacksWeightsStoredEitherWayAndGathersTheirRows) {
  for (const size_t inputs : {1, 16, 33, 300}) {
    for (const DType dtype : kFloatTypes) {
      const Guarded weight(random_array({35, inputs}, inputs), placement(inputs), dtype);
      const Guarded flipped(inputs, 35, placement(inputs + 1), dtype);
      const Array x = random_array({3, inputs}, 1);
      for_each_context([&](const Context& context) {
        transpose(context, weight, flipped);
        Pool pool;
        size_t released = 0;
        const PackedWeight upright(context, weight, {.on_packed = [&](const ConstMatrix& part) {
                                     released += part.rows;
                                   }});
        const PackedWeight packed(context, flipped, {.transposed = true, .pool = &pool});
        EXPECT_EQ(released, 35);
        EXPECT_TRUE(same_bits(product(context, x, packed), product(context, x, upright)));

        const int32_t ids[] = {34, 0, 15, 16, 15};
        const Guarded y(5, inputs, Placement::padded_at_end);
        gather(context, packed, ids, y);
        for (size_t i = 0; i < 5; ++i) {
          EXPECT_TRUE(matches(y->take_rows(i, 1), widen(weight->take_rows(ids[i], 1)), 0));
        }
      });
    }
  }
}

TEST(Linear, Keeps16BitWeightsIn16Bits) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    EXPECT_EQ(PackedWeight(Context(), Guarded(Array({64, 64}), {}, dtype)).bytes(), 64 * 64 * 2);
  }
}

/// A linear with a norm before it and every kind of step after it, in three segments.
class Layer {
 public:
  static constexpr size_t kInputs = 270;
  static constexpr size_t kHead = 24;
  static constexpr size_t kWidth = 3 * kHead;

  Layer(size_t rows, bool centred)
      : x_(random_array({rows, kInputs}, 1, 2, 1), Placement::padded_at_end),
        residual_(random_array({rows, kWidth}, 2), Placement::padded_at_end),
        angles_(rows, rotations_.width()),
        norm_{.centred = centred, .gain = gain_.floats(), .bias = gain_.floats()} {
    rotations_.fill(0, angles_);
  }

  /// The three results side by side, and then the normalised input.
  Array run(const Context& context, size_t first, size_t rows) const {
    const PackedWeight a(context, a_);
    const PackedWeight b(context, b_);
    const PackedWeight c(context, c_);
    const Step heads[] = {Bias{bias_.floats()}, head_norm_,
                          Rope{kHead, kHead, Pairs::half, angles_->take_rows(first, rows)}};
    const Step up[] = {Gate{}, Combine{Binary::add, residual_->take_rows(first, rows)}};
    const Step gate[] = {Bias{bias_.floats()}, Unary{Function::silu}};
    Array y = filled({rows, 3 * kWidth + kInputs}, kNaN);
    const Matrix all = y;
    const Segment segments[] = {{{&a, heads}, all.take_columns(0, kWidth)},
                                {{&b, up}, all.take_columns(kWidth, kWidth), {&c, gate}},
                                {{&c}, all.take_columns(2 * kWidth, kWidth)}};
    run_linear(context, x_->take_rows(first, rows),
               {norm_, segments, all.take_columns(3 * kWidth, kInputs)});
    return y;
  }

  void expect_reference(const ConstMatrix& y) const {
    using reference::combine;
    const Values n = reference::normalize(widen(x_), norm_);
    const Values a = combine(reference::linear(n, widen(a_)), Binary::add, widen(bias_));
    const Values c = reference::linear(n, widen(c_));
    const Values gate = reference::apply(combine(c, Binary::add, widen(bias_)), {Function::silu});
    const Values gated = combine(reference::linear(n, widen(b_)), Binary::multiply, gate);
    const Values heads = reference::rope(reference::normalize(a, head_norm_), kHead, Pairs::half,
                                         rope_frequencies(kHead, 100));
    EXPECT_TRUE(matches(y.take_columns(0, kWidth), heads, 5e-6));
    EXPECT_TRUE(matches(y.take_columns(kWidth, kWidth),
                        combine(gated, Binary::add, widen(residual_)), 1e-5));
    EXPECT_TRUE(matches(y.take_columns(2 * kWidth, kWidth), c, 5e-6));
    EXPECT_TRUE(matches(y.take_columns(3 * kWidth, kInputs), n));
  }

 private:
  Rotations rotations_{rope_frequencies(kHead, 100), Pairs::half};
  Guarded gain_{random_array({kInputs}, 3, 0.3F, 1)};
  Guarded bias_{random_array({kWidth}, 4)};
  Guarded a_{random_array({kWidth, kInputs}, 5, 0.05F), {}, DType::f32};
  Guarded b_{random_array({kWidth, kInputs}, 6, 0.05F), {}, DType::f16};
  Guarded c_{random_array({kWidth, kInputs}, 7, 0.05F), {}, DType::bf16};
  Guarded x_;
  Guarded residual_;
  Guarded angles_;
  Norm norm_;
  Norm head_norm_{.gain = gain_.floats().first(kHead), .group = kHead};
};

TEST(Linear, RunsItsPrologueAndEpilogues) {
  for (const size_t rows : {1, 14}) {
    const Layer layer(rows, rows > 1);
    for_each_context(
        [&](const Context& context) { layer.expect_reference(layer.run(context, 0, rows)); });
  }
}

TEST(Linear, BitsDependOnTheRowAlone) {
  const Layer layer(23, true);
  expect_same_bits_on_every_schedule([&](const Context& context) {
    Array y = layer.run(context, 0, 23);
    for (const auto& [first, rows] : {std::pair{4, 1}, {9, 2}, {12, 7}}) {
      EXPECT_TRUE(
          same_bits(layer.run(context, first, rows), ConstMatrix(y).take_rows(first, rows)));
    }
    return y;
  });
}

TEST(Linear, AddsToItsOwnResultAndTakesFewerRowsThanPlanned) {
  const Array x = random_array({40, 33}, 1);
  const Array weight = random_array({50, 33}, 2);
  expect_same_bits_on_every_schedule([&](const Context& context) {
    const PackedWeight packed(context, weight);
    Array y = random_array({40, 50}, 3);
    const Values expected =
        reference::combine(reference::linear(widen(x), widen(weight)), Binary::add, widen(y));
    const Step add = Combine{Binary::add, y};
    const Segment segment{{&packed, {&add, 1}}, y};
    const Linear spec{.segments = {&segment, 1}};
    linear(context, x, spec, Scratch(linear_workspace(context, 41, spec)));
    EXPECT_TRUE(matches(y, expected));
    return y;
  });
}

TEST(Linear, CentresBeforeItMultiplies) {
  const Array x = random_array({2, 768}, 1, 0.01F, 1000);
  const Array weight = random_array({32, 768}, 2, 1, 0.5F);
  const Norm norm{.centred = true};
  const Values expected = reference::linear(reference::normalize(widen(x), norm), widen(weight));
  for_each_context([&](const Context& context) {
    EXPECT_LT(relative_error(product(context, x, {context, weight}, norm), expected), 1e-6);
  });
}

TEST(Linear, KeepsEachRowsScaleAndNaNToItself) {
  Array x = filled({4, 63}, 1);
  std::fill_n(Matrix(x).row(1), 63, 0.01F);
  Matrix(x).row(2)[0] = kNaN;
  Matrix(x).row(3)[62] = kInf;
  for_each_context([&](const Context& context) {
    for (const DType dtype : kFloatTypes) {
      const PackedWeight ones(context, Guarded(filled({1, 63}, 1), {}, dtype));
      EXPECT_TRUE(matches(product(context, x, ones), {63, 0.63F, kNaN, kInf}));
    }
  });
}

}  // namespace
}  // namespace fuselet::test
