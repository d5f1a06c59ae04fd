#include "ops/kernels/pairing.h"

#include <cmath>
#include <random>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

/// How many panels are multiplied in pairs.
size_t paired_panels(const PackedWeight& weight) {
  size_t count = 0;
  for (size_t panel = 0; panel * kPanel < weight.outputs(); ++panel) {
    count += weight.balance(panel) != nullptr && weight.balance(panel)->paired ? 1 : 0;
  }
  return count;
}

class Pairing : public ::testing::Test {
 protected:
  void SetUp() override {
    if (context_.isa() != "avx512") GTEST_SKIP() << "only AVX-512 pairs";
  }

  PackedWeight pack(const ConstMatrix& weight) const {
    return {context_, weight, {.paired = true}};
  }

  /// Row by row, so that a large row does not excuse a small one.
  void expect_reference(const ConstMatrix& x, const ConstMatrix& weight, size_t panels) const {
    const PackedWeight packed = pack(weight);
    EXPECT_EQ(paired_panels(packed), panels);
    const Array y = product(context_, x, packed);
    for (size_t row = 0; row < x.rows; ++row) {
      EXPECT_TRUE(matches(ConstMatrix(y).take_rows(row, 1),
                          reference::linear(widen(x.take_rows(row, 1)), widen(weight)), 4e-6))
          << "row " << row << " of " << x.rows << ", depth " << x.width;
    }
  }

  Context context_{{.threads = 1}};
};

TEST_F(Pairing, MatchesTheReferenceInEveryTileShapeAndAtEveryDepth) {
  const size_t depths[] = {128, 129, 131, 132, 192, 255, 256, 257, 262, 263, 448, 577, 1030};
  for (size_t seed = 0; seed < 105; ++seed) {
    const size_t rows = 1 + seed % 35;
    const size_t panels = 1 + seed % 4;
    const size_t inputs = depths[seed % std::size(depths)];
    const Guarded x(random_array({rows, inputs}, seed), placement(seed));
    const Guarded weight(random_array({16 * panels - seed % 2, inputs}, seed + 1, 0.05F), {},
                         kFloatTypes[seed % 3]);
    expect_reference(x, weight, panels);
  }
}

TEST_F(Pairing, KeepsItsAccuracyAtAnyScaleAndMean) {
  Array x = random_array({7, 2048}, 1);
  const std::pair<float, float> kinds[] = {{1e30F, 0}, {1e-6F, 0}, {1, 1}, {0.01F, 1000}, {0, 0}};
  for (size_t row = 0; row < std::size(kinds); ++row) {
    for (float& value : std::span(Matrix(x).row(row), 2048)) {
      value = value * kinds[row].first + kinds[row].second;
    }
  }
  Matrix(x).row(5)[12] = 1e6;
  expect_reference(x, random_array({32, 2048}, 2, 1e-4F), 2);
  expect_reference(random_array({2, 2048}, 3), random_array({32, 2048}, 4, 0.01F, 1), 0);
}

TEST_F(Pairing, KeepsSmallOutputsBesideLargeOnes) {
  const Array x = random_array({9, 300}, 1);
  const Array weight = random_array({16, 300}, 2);
  Array scaled = weight;
  const auto factor = [](size_t output) {
    return output == 3 ? 0 : std::ldexp(1.0F, -int(output));
  };
  for (size_t i = 0; i < scaled.values.size(); ++i) scaled.values[i] *= factor(i / 300);
  const PackedWeight packed = pack(scaled);
  EXPECT_EQ(paired_panels(packed), 1);
  const Array y = product(context_, x, packed);
  const Array even = product(context_, x, pack(weight));
  for (size_t i = 0; i < y.values.size(); ++i) {
    EXPECT_EQ(y.values[i], even.values[i] * factor(i % 16));
  }
}

TEST_F(Pairing, WeightsThatWouldLoseAccuracyHavePlainSums) {
  Array x = random_array({3, 128}, 1);
  Array identity = filled({128, 128}, 0);
  for (size_t i = 0; i < 128; ++i) Matrix(identity).row(i)[i] = 1;
  EXPECT_TRUE(same_bits(product(context_, x, pack(identity)), x));

  // The middle panel has two outliers in one pair, and the inputs make up for them.
  Array weight = random_array({48, 128}, 2, 0.01F);
  for (const size_t k : {0, 1}) {
    for (size_t i = 16; i < 32; ++i) Matrix(weight).row(i)[k] *= 30;
    for (size_t row = 0; row < 3; ++row) Matrix(x).row(row)[k] /= 30;
  }
  expect_reference(x, weight, 2);
}

TEST_F(Pairing, RowsThatWouldLoseAccuracyHavePlainSums) {
  constexpr size_t kInputs = 4096;
  const std::function<float(size_t, float)> kinds[] = {
      [](size_t k, float v) { return k < 2 ? 100 : v; },
      [](size_t k, float v) { return k == 7 ? 1e4F : v; },
      [](size_t k, float v) { return k == 7 ? -3.4e38F : v; },
      [](size_t k, float v) { return k == 7 ? kInf : v; },
      [](size_t k, float v) { return k % 3 == 0 ? 100 * v : v; },
      [](size_t k, float v) { return k % 256 % 6 == 3 ? v / 2 - 1 : v / 2 + 1; },
      [](size_t k, float) { return std::sin(float(k) / 50); },
      [](size_t, float v) { return v + 30; },
      [](size_t, float) { return 0.0F; }};
  // They lie among ordinary rows, which are paired.
  Array x = random_array({4 * std::size(kinds), kInputs}, 1);
  for (size_t i = 0; i < std::size(kinds); ++i) {
    float* row = Matrix(x).row(4 * i + i % 4);
    for (size_t k = 0; k < kInputs; ++k) row[k] = kinds[i](k, row[k]);
  }
  Array weight = random_array({32, kInputs}, 2, 0.02F);
  for (size_t i = 0; i < 32; ++i) Matrix(weight).row(i)[7] *= i % 16 == 0 ? 0.1F : 0;
  const Array y = product(context_, x, pack(weight));
  const Array plain = product(context_, x, {context_, weight, {.paired = false}});
  for (size_t row = 0; row < x.shape[0]; ++row) {
    const auto of = [&](const Array& all) { return ConstMatrix(all).take_rows(row, 1); };
    EXPECT_EQ(bool(same_bits(of(y), of(plain))), row % 4 == row / 4 % 4) << row;
    EXPECT_TRUE(same_bits(of(y), product(context_, of(x), pack(weight)))) << row;
  }
}

TEST_F(Pairing, StaysAccurateWhereLargeInputsMeetSmallWeights) {
  constexpr size_t kInputs = 2048;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same cases in each run
  for (size_t trial = 0; trial < 60; ++trial) {
    Array x = random_array({4, kInputs}, trial);
    Array weight = random_array({16, kInputs}, 100 + trial, 0.001F);
    for (const bool of_x : {true, false}) {
      const size_t first = random() % kInputs;
      const size_t step = 1 + random() % 6;
      const float factor = std::ldexp(1.0F, int(random() % 7) * (of_x ? 1 : -1));
      for (size_t i = size_t{1} << random() % 9; i-- > 0;) {
        const size_t k = (first + i * step) % kInputs;
        for (size_t row = 0; row < 4; ++row) Matrix(x).row(row)[k] *= factor;
        for (size_t row = 0; row < 16; ++row) Matrix(weight).row(row)[k] /= factor;
      }
    }
    const Values expected = reference::linear(widen(x), widen(weight));
    EXPECT_LT(relative_error(product(context_, x, pack(weight)), expected), 5e-6) << trial;
  }
}

TEST_F(Pairing, KeepsWhatIsNotFiniteToItsRowOrOutput) {
  Array x = random_array({3, 200}, 1);
  Array weight = random_array({32, 200}, 2);
  Matrix(x).row(1)[0] = kNaN;
  Matrix(weight).row(20)[1] = kInf;
  const Values expected = reference::linear(widen(x), widen(weight));
  EXPECT_TRUE(matches(product(context_, x, pack(weight)), expected, 4e-6));
}

TEST_F(Pairing, ItsWeightsServeEveryInstructionSetAndGiveTheirRowsBack) {
  const Array x = random_array({2, 131}, 1, 100);
  for (const DType dtype : kFloatTypes) {
    const Guarded weight(random_array({20, 131}, 2, 0.001F), {}, dtype);
    const PackedWeight packed = pack(weight);
    for_each_context([&](const Context& context) {
      EXPECT_TRUE(matches(product(context, x, packed), reference::linear(widen(x), widen(weight))));
      const int32_t id = 17;
      Array row({1, 131});
      gather(context, packed, {&id, 1}, row);
      EXPECT_TRUE(matches(row, widen(weight->take_rows(id, 1)), 0));
    });
  }
}

TEST_F(Pairing, BitsDependOnTheRowAndTheWeightAlone) {
  const Array x = random_array({40, 300}, 1, 9);
  const Guarded weight(random_array({50, 300}, 2, 0.1F), {}, DType::bf16);
  const PackedWeight paired = pack(weight);
  const PackedWeight plain(context_, weight, {.paired = false});
  expect_same_bits_on_every_schedule([&](const Context& context) {
    Array y({40, 100});
    const Segment segments[] = {{{&paired}, Matrix(y).take_columns(0, 50)},
                                {{&plain}, Matrix(y).take_columns(50, 50)}};
    run_linear(context, x, {.segments = segments});
    EXPECT_TRUE(same_bits(product(context, x, plain), segments[1].y));
    EXPECT_TRUE(same_bits(product(context, ConstMatrix(x).take_rows(37, 1), paired),
                          segments[0].y.take_rows(37, 1)));
    return y;
  });
}

}  // namespace
}  // namespace fuselet::test
