#include <cmath>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

// Around each vector width, each unrolled loop, and the width from which threads share a row.
constexpr std::array<size_t, 29> kWidths{1,   2,   3,   4,   5,    7,    8,    9,    15,   16,
                                         17,  31,  32,  33,  63,   64,   65,   127,  128,  129,
                                         255, 256, 257, 577, 4099, 8191, 8192, 8193, 16411};

/// Every function, with a parameter that is not its default.
std::vector<Unary> unaries() {
  std::vector<Unary> all{{Function::scale, -0.3F}};
  for (const FunctionDefinition& each : kFunctionDefinitions) all.push_back({each.function, 1.5F});
  return all;
}

/// Compares an operator with its reference at each width up to `widest`, in each type, both into
/// other memory and over its input.
void expect_reference(size_t widest,
                      const std::function<void(const Context&, ConstMatrix, Matrix)>& run,
                      const std::function<Values(const Values&)>& define) {
  for (size_t i = 0; i < kWidths.size() && kWidths[i] <= widest; ++i) {
    const size_t rows = kWidths[i] > 1000 ? 1 + i % 2 : 1 + i % 5;
    const Array values = random_array({rows, kWidths[i]}, i, 2, 0.5F);
    for (const DType dtype : kFloatTypes) {
      const Guarded x(values, placement(i + size_t(dtype)), dtype);
      const Values expected = define(widen(x));
      for_each_context([&](const Context& context) {
        const Guarded y(rows, kWidths[i], placement(i / 3), dtype);
        run(context, x, y);
        EXPECT_TRUE(matches(y, expected));
        const Guarded both(x, Placement::dense_at_end, dtype);
        run(context, both, both);
        EXPECT_TRUE(same_bits(both, y)) << "in place, at width " << kWidths[i];
      });
    }
  }
}

Array normalized(const Context& context, const Array& x, const Norm& norm) {
  Array y(x.shape);
  normalize(context, x, norm, y);
  return y;
}

Array softmax_of(const Context& context, const Array& x) {
  Array y(x.shape);
  softmax(context, x, y);
  return y;
}

TEST(Norm, MatchesTheReference) {
  for (const bool centred : {false, true}) {
    for (const bool affine : {false, true}) {
      SCOPED_TRACE(fmt::format("centred {}, affine {}", centred, affine));
      std::optional<Guarded> gain;
      std::optional<Guarded> bias;
      Norm norm{.centred = centred, .eps = 1e-3F};
      expect_reference(
          affine ? SIZE_MAX : 577,
          [&](const Context& context, ConstMatrix x, Matrix y) { normalize(context, x, norm, y); },
          [&](const Values& x) {
            if (affine) {
              norm.gain = gain.emplace(random_array({size_t(x.cols())}, 1, 0.2F, 1)).floats();
              norm.bias = bias.emplace(random_array({size_t(x.cols())}, 2)).floats();
            }
            return reference::normalize(x, norm);
          });
    }
  }
}

TEST(Norm, TakesEachGroupAlone) {
  for (const size_t group : {1, 5, 16, 24, 65, 8200}) {
    const Array x = random_array({2, 3 * group}, group, 1, 3);
    const Guarded gain(random_array({group}, 1));
    const Norm norm{.centred = group % 2 != 0, .gain = gain.floats(), .group = group};
    for_each_context([&](const Context& context) {
      EXPECT_TRUE(matches(normalized(context, x, norm), reference::normalize(widen(x), norm)));
    });
  }
}

TEST(Norm, LosesNothingToALargeMeanOrAnOutlier) {
  for_each_context([](const Context& context) {
    EXPECT_TRUE(
        matches(normalized(context, row_of({40000, 40001, 40002, 40003}), {.centred = true}),
                {-1.341635F, -0.447212F, 0.447212F, 1.341635F}));
    const Norm norm{.centred = true, .eps = 1e-12F};
    for (const size_t width : {50, 768, 9001}) {
      std::vector rows{random_array({1, width}, 1, 0.01F, 1000),
                       random_array({1, width}, 2, 1, 1e6), random_array({1, width}, 3),
                       random_array({1, width}, 4, 1, 1e4)};
      rows[2].values[0] = 1e6;
      rows[3].values[0] = 0;
      for (const Array& x : rows) {
        EXPECT_LT(
            relative_error(normalized(context, x, norm), reference::normalize(widen(x), norm)),
            5e-7)
            << "width " << width << ", row " << &x - rows.data();
      }
    }
  });
}

TEST(Norm, TakesValuesWhoseSquaresLeaveTheirType) {
  const std::pair<DType, float> cases[] = {
      {DType::f16, 1e4F}, {DType::bf16, 1e30F}, {DType::f32, 1e30F}, {DType::f32, 1e-30F}};
  for (const auto& [dtype, spread] : cases) {
    for (const size_t width : {100, 8300}) {
      const Guarded x(random_array({1, width}, 1, spread), {}, dtype);
      const Guarded y(1, width, {}, dtype);
      for_each_context([&](const Context& context) {
        for (const bool centred : {false, true}) {
          normalize(context, x, {.centred = centred, .eps = 0}, y);
          EXPECT_TRUE(matches(y, reference::normalize(widen(x), {.centred = centred, .eps = 0})));
        }
      });
    }
  }
}

TEST(Norm, HonoursEpsAndKeepsNaNToItsRow) {
  for_each_context([](const Context& context) {
    for (const auto& [eps, y] :
         {std::pair{1e-2F, 0.0099995F}, {1e-5F, 0.301511F}, {1e-6F, 0.707107F}}) {
      EXPECT_TRUE(matches(normalized(context, filled({1, 4}, 0.001F), {.eps = eps}), {y, y, y, y}));
    }
    const Array x = array_of({4, 2}, {1, kNaN, 0, 0, kInf, 1, 3, 4});
    EXPECT_TRUE(matches(normalized(context, x, {.eps = 1e-9F}),
                        {kNaN, kNaN, 0, 0, kNaN, 0, 0.848528F, 1.131371F}));
    EXPECT_TRUE(matches(normalized(context, x, {.centred = true, .eps = 1e-9F}),
                        {kNaN, kNaN, 0, 0, kNaN, kNaN, -1, 1}));
  });
}

TEST(Softmax, MatchesTheReference) { expect_reference(SIZE_MAX, softmax, reference::softmax); }

TEST(Softmax, TakesHiddenHugeAndInvalidScores) {
  for (const size_t width : {3, 70, 16500}) {
    Array x = filled({7, width}, -kInf);
    const Matrix rows = x;
    rows.row(1)[width - 1] = -3e38F;
    rows.row(2)[0] = rows.row(2)[width - 1] = 3e38F;
    rows.row(3)[0] = 5;
    rows.row(3)[width - 1] = -95;
    rows.row(4)[width / 2] = kNaN;
    rows.row(5)[0] = kNaN;
    rows.row(5)[1] = rows.row(5)[width - 1] = 1;
    rows.row(6)[width - 1] = kInf;
    Array expected(x.shape);
    const Matrix shares = expected;
    shares.row(1)[width - 1] = shares.row(3)[0] = 1;
    shares.row(2)[0] = shares.row(2)[width - 1] = 0.5;
    std::fill(shares.row(4), shares.row(7), kNaN);
    for_each_context([&](const Context& context) {
      EXPECT_TRUE(matches(softmax_of(context, x), widen(expected)));
    });
  }
}

TEST(Apply, MatchesTheReference) {
  for (const Unary unary : unaries()) {
    SCOPED_TRACE(definition_of(unary.function).name);
    expect_reference(
        unary.function == Function::silu ? 4099 : 65,
        [&](const Context& context, ConstMatrix x, Matrix y) { apply(context, x, unary, y); },
        [&](const Values& x) { return reference::apply(x, unary); });
  }
}

TEST(Apply, PassesNaNOnAndGivesTheLimitAtInfinity) {
  for (const Unary unary : unaries()) {
    for (const float value : {kNaN, kInf, -kInf, 0.0F, -0.0F, 3e38F, -3e38F, 1e20F, -1e20F}) {
      for_each_context([&](const Context& context) {
        Array y = row_of({value});
        apply(context, y, unary, y);
        EXPECT_TRUE(matches(y, {float(reference::apply(value, unary))}))
            << "function " << int(unary.function) << " of " << value;
      });
    }
  }
}

TEST(Combine, MatchesTheReference) {
  for (const Binary binary : {Binary::add, Binary::multiply}) {
    for (const bool one_row : {false, true}) {
      // Eighths are the same in every type.
      const auto operand = [&](size_t rows, size_t width) {
        Array b = random_array({one_row ? 1 : rows, width}, 7, 8);
        for (float& value : b.values) value = std::round(value) / 8;
        return b;
      };
      expect_reference(
          577,
          [&](const Context& context, ConstMatrix a, Matrix y) {
            const Guarded b(operand(a.rows, a.width), Placement::padded_at_end, a.dtype);
            combine(context, a, binary, b, y);
          },
          [&](const Values& a) {
            return reference::combine(a, binary, widen(operand(a.rows(), a.cols())));
          });
    }
  }
}

TEST(Pool, ReducesTheKeptRows) {
  const Guarded x(random_array({9, 37}, 1), Placement::padded_at_end);
  const Guarded y(1, 37);
  const Array keep = array_of({9, 1}, {0, 0, 1, 1, 1, 1, 0, 0, 0});
  for (const Pooling pooling : {Pooling::first, Pooling::last, Pooling::mean, Pooling::max}) {
    pool(x, pooling, y);
    EXPECT_TRUE(matches(y, reference::pool(widen(x), pooling)));
    pool(x, pooling, y, keep);
    EXPECT_TRUE(matches(y, reference::pool(widen(x->take_rows(2, 4)), pooling)));
    pool(x, pooling, y, Array({9, 1}));
    EXPECT_TRUE(same_bits(y, Array({1, 37})));
  }
  pool(array_of({3, 2}, {1, kNaN, kNaN, 1, 2, 2}), Pooling::max, y->take_columns(0, 2));
  EXPECT_TRUE(matches(y->take_columns(0, 2), {kNaN, kNaN}));
}

TEST(Rowwise, BitsDependOnTheRowAlone) {
  using Run = std::function<void(const Context&, ConstMatrix, Matrix)>;
  const Run runs[] = {
      softmax,
      [](const Context& context, ConstMatrix x, Matrix y) { rms_norm(context, x, {}, 1e-5F, y); },
      [](const Context& context, ConstMatrix x, Matrix y) { layer_norm(context, x, {}, {}, 0, y); },
      [](const Context& context, ConstMatrix x, Matrix y) {
        apply(context, x, {Function::gelu}, y);
      },
      [](const Context& context, ConstMatrix x, Matrix y) {
        combine(context, x, Binary::multiply, x, y);
      }};
  for (const Dims& shape : {Dims{37, 77}, Dims{2, 25001}}) {
    const Array x = random_array(shape, 1, 3, 1);
    for (const Run& run : runs) {
      SCOPED_TRACE(fmt::format("operator {} on {}", &run - runs, shape.text()));
      expect_same_bits_on_every_schedule([&](const Context& context) {
        Array y(shape);
        run(context, x, y);
        Array alone({1, shape[1]});
        run(context, ConstMatrix(x).take_rows(1, 1), alone);
        EXPECT_TRUE(same_bits(alone, ConstMatrix(y).take_rows(1, 1)));
        return y;
      });
    }
  }
}

}  // namespace
}  // namespace fuselet::test
