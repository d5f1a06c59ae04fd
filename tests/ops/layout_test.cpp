#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

/// What IEEE 754 says that a 16-bit pattern means.
float decode(uint16_t bits, DType dtype) {
  const int fraction_bits = dtype == DType::f16 ? 10 : 7;
  const int top = 0x7FFF >> fraction_bits;
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const double size = exponent == top ? (fraction == 0 ? kInf : kNaN)
                                      : ldexp(fraction + (exponent != 0 ? 1 << fraction_bits : 0),
                                              std::max(exponent, 1) - top / 2 - fraction_bits);
  return float(bits >> 15 != 0 ? -size : size);
}

TEST(Copy, WidensEvery16BitValue) {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (const DType dtype : {DType::f16, DType::bf16}) {
    std::vector<float> expected(bits.size());
    for (const uint16_t pattern : bits) expected[pattern] = decode(pattern, dtype);
    for_each_context([&](const Context& context) {
      Array y({1, bits.size()});
      copy(context, {bits.data(), dtype, 1, bits.size(), bits.size()}, y);
      EXPECT_TRUE(matches(y, widen(row_of(expected)), 0));
    });
  }
}

TEST(Copy, RoundsToNearestAndTiesToEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const int infinity = dtype == DType::f16 ? 0x7C00 : 0x7F80;
    std::vector<float> x;
    std::vector<uint16_t> expected;
    // Downwards from the last step, which is the one to infinity.
    for (int low = infinity - 1; low >= 0; low -= low < 40 ? 1 : 7) {
      const float step = low == infinity - 1 ? decode(low, dtype) - decode(low - 1, dtype)
                                             : decode(low + 1, dtype) - decode(low, dtype);
      const float tie = decode(low, dtype) + step / 2;
      x.insert(x.end(), {std::nextafter(tie, 0.0F), tie, -std::nextafter(tie, kInf)});
      for (const int bits : {low, low + low % 2, 0x8000 + low + 1}) expected.push_back(bits);
    }
    for_each_context([&](const Context& context) {
      const Guarded y(1, x.size(), {}, dtype);
      copy(context, row_of(x), y);
      EXPECT_TRUE(same_bits(y, {expected.data(), dtype, 1, x.size(), x.size()})) << name_of(dtype);
      // Rounding these as if they were numbers would give infinity and zero.
      const uint32_t nans[] = {0x7F800001, 0xFFFFFFFF};
      copy(context, {nans, DType::f32, 1, 2, 2}, y->take_columns(0, 2));
      EXPECT_TRUE(matches(y->take_columns(0, 2), {kNaN, kNaN}));
    });
  }
}

TEST(Copy, TakesEveryPairOfTypesAtEveryWidth) {
  for (size_t width = 1; width <= 35; ++width) {
    for (const DType from : kFloatTypes) {
      const Guarded x(random_array({3, width}, width), placement(width), from);
      for_each_context([&](const Context& context) {
        for (const DType to : kFloatTypes) {
          const Guarded y(3, width, placement(width / 3), to);
          copy(context, x, y);
          EXPECT_TRUE(matches(y, widen(x), 0));
        }
      });
    }
  }
}

TEST(Transpose, MovesEveryElement) {
  const std::array<size_t, 10> sides{1, 3, 4, 8, 15, 16, 17, 32, 33, 70};
  for (size_t i = 0; i < sides.size() * sides.size(); ++i) {
    const size_t rows = sides[i / sides.size()];
    const size_t width = sides[i % sides.size()];
    for (const DType dtype : {DType::f32, DType::bf16}) {
      const Guarded x(random_array({rows, width}, i), placement(i), dtype);
      Array expected({width, rows});
      convert(Context(), {x->data, dtype, {width, rows}, {1, x->stride}}, expected);
      for_each_context([&](const Context& context) {
        const Guarded y(width, rows, placement(i / 3), dtype);
        transpose(context, x, y);
        EXPECT_TRUE(matches(y, widen(expected), 0));
      });
    }
  }
  const Array x = random_array({130, 75}, 1);
  expect_same_bits_on_every_schedule([&](const Context& context) {
    Array y({75, 130});
    transpose(context, x, y);
    return y;
  });
}

TEST(Convert, FollowsAnyStrides) {
  const int16_t x[] = {1, 2, 3, 4, 5, 6};
  Array y({2, 3});
  convert(Context(), {x, DType::i16, {2, 3}, {1, 2}}, y);
  EXPECT_TRUE(matches(y, {1, 3, 5, 2, 4, 6}));
  convert(Context(), {x + 2, DType::i16, {2, 3}, {0, size_t(-1)}}, y);
  EXPECT_TRUE(matches(y, {3, 2, 1, 3, 2, 1}));
  double scalar = 0;
  convert(Context(), {x + 4, Dims()}, {&scalar, Dims()});
  EXPECT_EQ(scalar, 5);
}

TEST(Convert, ReadsRowsThatRunBackwards) {
  float data[] = {1, 2, 3, 4, 0, 0, 0, 0};
  const Dims backwards{size_t(-2), 1};
  EXPECT_FALSE(even_row_stride({2, 2}, backwards));
  convert(Context(), {data + 2, DType::f32, {2, 2}, backwards}, {data + 4, {2, 2}});
  EXPECT_THAT(data, ::testing::ElementsAre(1, 2, 3, 4, 3, 4, 1, 2));
}

TEST(Convert, RoundsADoubleOnce) {
  // Just past a tie; a float on the way would make it one.
  const double x[] = {1 + 0x1p-11 + 0x1p-40, -1 - 0x1p-8 - 0x1p-40, 1 + 0x3p-11 - 0x1p-40, 1e300};
  std::array<uint16_t, 4> y{};
  convert(Context(), {x, {4}}, {y.data(), DType::f16, {4}});
  EXPECT_THAT(y, ::testing::ElementsAre(0x3C01, 0xBC04, 0x3C01, 0x7C00));
  convert(Context(), {x, {4}}, {y.data(), DType::bf16, {4}});
  EXPECT_THAT(y, ::testing::ElementsAre(0x3F80, 0xBF81, 0x3F80, 0x7F80));
}

TEST(Convert, RefusesWhatAnIntegerCannotHold) {
  int8_t y = 0;
  for (const float x : {0.5F, 128.0F, -129.0F, kNaN, kInf}) {
    EXPECT_REFUSED(convert(Context(), {&x, {1}}, {&y, {1}}), "not a whole number from -128 to 127");
  }
  const int64_t least = -128;
  convert(Context(), {&least, {1}}, {&y, {1}});
  EXPECT_EQ(y, -128);
}

TEST(Layout, TakesDataAtAnyAddress) {
  for (const DType dtype : kFloatTypes) {
    const Guarded aligned(random_array({19, 37}, 2), {}, dtype);
    const size_t size = aligned->rows * aligned->width * size_of(dtype);
    for_each_context([&](const Context& context) {
      const auto results = [&](const ConstMatrix& x) {
        Array y({21, 37});
        copy(context, x, Matrix(y).take_rows(0, 19));
        const int32_t ids[] = {0, 18};
        gather(context, PackedWeight(context, x), ids, Matrix(y).take_rows(19, 2));
        return y;
      };
      for (size_t offset = 1; offset < 8; ++offset) {
        std::vector<std::byte> bytes(offset + size);
        std::memcpy(&bytes[offset], aligned->data, size);
        EXPECT_TRUE(same_bits(results({&bytes[offset], dtype, 19, 37, 37}), results(aligned)));
      }
    });
  }
}

}  // namespace
}  // namespace fuselet::test
