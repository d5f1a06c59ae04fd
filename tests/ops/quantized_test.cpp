#include <cstring>
#include <random>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

constexpr std::array kQuantizedFormats{Format::q4_0, Format::q4_1, Format::q5_0, Format::q5_1,
                                       Format::q8_0, Format::q4_k, Format::q5_k, Format::q6_k,
                                       Format::q4,   Format::q6,   Format::q8};

/// Any bytes are a valid block, so long as its f16 factors are finite.
PackedWeight random_weight(const Context& context, Format format, size_t outputs, size_t inputs) {
  if (format >= Format::q4) {
    return {context, Guarded(random_array({outputs, inputs}, 1)), {.quantize = format}};
  }
  QuantizedMatrix blocks{nullptr, format, outputs, inputs};
  const Guarded bytes(1, outputs * blocks.row_bytes(), Placement::dense_at_end, DType::u8);
  const std::span data(bytes->row<uint8_t>(0), bytes->width);
  std::mt19937 random(outputs);  // NOLINT(cert-msc51-cpp): the same bytes in each run
  for (uint8_t& byte : data) byte = uint8_t(random());
  const bool nested = format >= Format::q4_k;
  const size_t size = QuantizedMatrix{nullptr, format, 1, nested ? 256U : 32U}.row_bytes();
  for (size_t start = 0; start < data.size(); start += size) {
    for (const size_t high : {size_t{1}, format == Format::q6_k ? size - 1 : 3}) {
      data[start + high] = (data[start + high] & 0x87) | 0x20;
    }
  }
  blocks.data = data.data();
  return {context, blocks};
}

Array unpacked(const Context& context, const PackedWeight& weight) {
  std::vector<int32_t> rows(weight.outputs());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = int32_t(i);
  Array values({weight.outputs(), weight.inputs()});
  gather(context, weight, rows, values);
  return values;
}

/// Values that int8 holds exactly, with another scale in each block.
Array exact_in_int8(size_t rows, size_t width) {
  Array x({rows, width});
  for (size_t i = 0; i < rows * width; ++i) {
    const size_t column = i % width;
    const int code = column % 32 == 0 ? 127 : int(i * i * 37 % 255) - 127;
    x.values[i] = float(code) / float(1 << (i / width + column / 32) % 4);
  }
  return x;
}

TEST(Quantized, ProductsAreThoseOfTheUnpackedWeights) {
  for_each_context([](const Context& context) {
    for (const Format format : kQuantizedFormats) {
      for (const size_t rows : {1, 2, 3, 4, 5, 6, 7, 13, 26}) {
        SCOPED_TRACE(fmt::format("format {}, {} rows", int(format), rows));
        const size_t inputs = format >= Format::q4     ? 29 + rows * rows * 2
                              : format >= Format::q4_k ? 256 * (1 + rows % 3)
                                                       : 32 * rows;
        const size_t outputs = rows == 1 ? 81 : 10 + 6 * rows;
        const PackedWeight weight = random_weight(context, format, outputs, inputs);
        const Guarded x(exact_in_int8(rows, inputs), placement(rows));
        EXPECT_TRUE(matches(product(context, x, weight),
                            reference::linear(widen(x), widen(unpacked(context, weight))), 1e-5));
      }
    }
  });
}

TEST(Quantized, RoundingLosesWhatItsBitsPredict) {
  const Array weight = random_array({40, 250}, 1);
  Array flipped({250, 40});
  for_each_context([&](const Context& context) {
    transpose(context, weight, flipped);
    for (const auto& [format, bits] :
         {std::pair{Format::q4, 4}, {Format::q6, 6}, {Format::q8, 8}}) {
      const PackedWeight packed(context, weight, {.quantize = format});
      const Array values = unpacked(context, packed);
      EXPECT_LT(relative_error(values, weight), 1.4 / (1 << bits));
      EXPECT_EQ(packed.bytes(), 48 * 256 * (bits + 0.5) / 8);
      EXPECT_TRUE(same_bits(
          unpacked(context, {context, flipped, {.transposed = true, .quantize = format}}), values));
    }
  });
}

TEST(Quantized, TheWeightsOfLargeInputsAreKeptMoreExactly) {
  const Array weight = random_array({200, 64}, 1);
  std::vector<float> sizes(64, 1);
  sizes[40] = -30;
  for_each_context([&](const Context& context) {
    const auto error = [&](std::span<const float> given) {
      const Array values =
          unpacked(context, {context, weight, {.quantize = Format::q8, .input_sizes = given}});
      return relative_error(ConstMatrix(values).take_columns(40, 1),
                            ConstMatrix(weight).take_columns(40, 1));
    };
    EXPECT_LT(error(sizes), 0.7 * error({}));
    EXPECT_EQ(error(std::vector(64, kNaN)), error({}));
    EXPECT_REFUSED(error(std::span(sizes).first(3)), "3 input sizes for 64 inputs");
  });
}

TEST(Quantized, NothingSaturates) {
  for_each_context([](const Context& context) {
    for (const Format format : {Format::q4, Format::q6, Format::q8}) {
      for (const float sign : {1.0F, -1.0F}) {
        const PackedWeight ones(context, filled({1, 64}, 1), {.quantize = format});
        EXPECT_TRUE(matches(product(context, filled({1, 64}, sign), ones), {64 * sign}, 4e-3));
      }
    }
    // The largest codes that a file can hold.
    for (const Format format : {Format::q4_1, Format::q5_1, Format::q8_0}) {
      std::vector<uint8_t> block(34, format == Format::q8_0 ? 0x80 : 0xFF);
      std::memcpy(block.data(), "\0\x3C\0\0", format == Format::q8_0 ? 2 : 4);
      const PackedWeight weight(context, QuantizedMatrix{block.data(), format, 1, 32});
      const float code = format == Format::q8_0 ? -128 : format == Format::q5_1 ? 31 : 15;
      EXPECT_TRUE(matches(product(context, filled({1, 32}, -1), weight), {-32 * code}));
    }
  });
}

TEST(Quantized, ScalesAreLocalToARowAndABlock) {
  Array x = filled({6, 96}, 1);
  std::fill_n(Matrix(x).row(0), 96, 0.01F);
  std::fill_n(Matrix(x).row(1), 96, 100.0F);
  Matrix(x).row(2)[3] = 1000;
  Matrix(x).row(3)[95] = kNaN;
  Matrix(x).row(4)[40] = kInf;
  std::fill_n(Matrix(x).row(5), 96, 0.0F);
  Array weight = filled({1, 96}, 1);
  std::fill_n(weight.values.begin(), 32, 0.0F);
  for_each_context([&](const Context& context) {
    const Array y = product(context, x, {context, weight, {.quantize = Format::q8}});
    const float expected[] = {0.64F, 6400, 64, kNaN, kNaN, 0};
    for (size_t row = 0; row < 6; ++row) {
      EXPECT_TRUE(matches(ConstMatrix(y).take_rows(row, 1), {expected[row]}, 4e-3)) << row;
    }
  });
}

TEST(Quantized, BitsDependOnTheRowAlone) {
  const Array x = random_array({19, 768}, 1);
  for (const Format format : {Format::q4_0, Format::q5_k, Format::q6_k, Format::q8}) {
    expect_same_bits_on_every_schedule([&](const Context& context) {
      const PackedWeight weight = random_weight(context, format, 70, 768);
      Array y = product(context, x, weight, Norm{});
      for (const auto& [first, rows] : {std::pair{4, 1}, {7, 2}, {7, 8}}) {
        EXPECT_TRUE(
            same_bits(product(context, ConstMatrix(x).take_rows(first, rows), weight, Norm{}),
                      ConstMatrix(y).take_rows(first, rows)));
      }
      return y;
    });
  }
}

TEST(Quantized, SegmentsMayDifferInFormat) {
  const Array x = exact_in_int8(3, 256);
  for_each_context([&](const Context& context) {
    const PackedWeight weights[] = {random_weight(context, Format::q4_k, 20, 256),
                                    random_weight(context, Format::q8_0, 20, 256),
                                    {context, random_array({20, 256}, 1)}};
    Array y({3, 60});
    std::vector<Segment> segments;
    for (const PackedWeight& weight : weights) {
      segments.push_back({{&weight}, Matrix(y).take_columns(20 * segments.size(), 20)});
    }
    run_linear(context, x, {.segments = segments});
    for (size_t i = 0; i < 3; ++i)
      EXPECT_TRUE(same_bits(segments[i].y, product(context, x, weights[i])));
  });
}

}  // namespace
}  // namespace fuselet::test
