// Quantised panels, from GGUF's blocks or from floats. Codes move four at a time, as words.
#include "ops/blocks.h"

#include <cstring>

#include "ops/support.h"

namespace fuselet::ops {
namespace {

constexpr uint32_t kEachByte = 0x01010101;

template <class T>
T read(const uint8_t* from, size_t index = 0) {
  T value;
  std::memcpy(&value, from + index * sizeof(T), sizeof(T));
  return value;
}

/// `count` bits, from bit `first` on, of each byte of word `index`.
uint32_t bits_of(const uint8_t* words, size_t index, size_t first, size_t count) {
  return read<uint32_t>(words, index) >> first & kEachByte * ((1U << count) - 1);
}

/// The size of GGUF's unit, which for the K types is kNestedBlocks of our blocks.
constexpr size_t stored_bytes(Format format) {
  const BlockLayout layout = layout_of(format);
  if (layout.scales != Scales::nested) return layout.bits * 4 + 2 * layout.factors();
  return layout.bits * 32 + (layout.halves ? 18 : 16);
}

/// Q4_0 to Q8_0: a scale, perhaps an offset, perhaps the fifth bits, and the codes.
template <Format Type>
void read_plain(const uint8_t* from, size_t lane, LooseBlock& to) {
  constexpr BlockLayout kLayout = layout_of(Type);
  for (size_t i = 0; i < kLayout.factors(); ++i) to.factors[i][lane] = read<uint16_t>(from, i);
  from += 2 * kLayout.factors();
#pragma GCC unroll 8
  for (size_t j = 0; j < kBlockLines; ++j) {
    uint32_t& codes = to.lines[j][lane];
    if constexpr (kLayout.bits == 8) {
      codes = read<uint32_t>(from, j) ^ kEachByte * 0x80;
    } else if constexpr (kLayout.bits == 4) {
      codes = bits_of(from, j % 4, j / 4 * 4, 4);
    } else {
      const uint32_t spread = (read<uint32_t>(from) >> 4 * j & 15) * 0x204081 & kEachByte;
      codes = bits_of(from + 4, j % 4, j / 4 * 4, 4) | spread << 4;
    }
  }
}

/// Block `i` of Q4_K or Q5_K: two factors, 12 bytes of 6-bit scales and minima, and the codes.
template <Format Type>
void read_with_minima(const uint8_t* from, size_t i, size_t lane, LooseBlock& to) {
  constexpr bool kFifthBits = Type == Format::q5_k;
  to.header[0][lane] = read<uint16_t>(from);
  to.header[1][lane] = read<uint16_t>(from, 1) ^ 0x8000;  // the minimum is subtracted
  const uint8_t* six = from + 4;
  for (size_t f = 0; f < 2; ++f) {
    const uint8_t first = six[4 * f + i % 4];
    to.factors[f][lane] = i < 4 ? first & 63 : (six[i + 4] >> 4 * f & 15) | (first >> 6) << 4;
  }
  const uint8_t* low = from + (kFifthBits ? 48 : 16) + i / 2 * 32;
#pragma GCC unroll 8
  for (size_t j = 0; j < kBlockLines; ++j) {
    to.lines[j][lane] =
        bits_of(low, j, i % 2 * 4, 4) | (kFifthBits ? bits_of(from + 16, j, i, 1) << 4 : 0);
  }
}

/// Block `i` of Q6_K: 128 bytes of low bits, 64 of high bits, 16 scales and their factor.
void read_q6_k(const uint8_t* from, size_t i, size_t lane, LooseBlock& to) {
  to.header[0][lane] = read<uint16_t>(from + 208);
  for (size_t half = 0; half < 2; ++half) to.factors[half][lane] = from[192 + 2 * i + half];
  const uint8_t* low = from + i / 4 * 64 + i % 2 * 32;
  const uint8_t* high = from + 128 + i / 4 * 32;
#pragma GCC unroll 8
  for (size_t j = 0; j < kBlockLines; ++j) {
    to.lines[j][lane] = bits_of(low, j, i % 4 / 2 * 4, 4) | bits_of(high, j, i % 4 * 2, 2) << 4;
  }
}

void write_block(const BlockLayout& layout, const LooseBlock& block, size_t index,
                 std::byte* panel) {
  std::byte* to = panel + layout.block_offset(index);
  const auto append = [&](const auto& values) {
    std::memcpy(to, values, sizeof values);
    to += sizeof values;
  };
  if (layout.bits == 8) append(block.lines);
  for (size_t j = 0; layout.bits < 8 && j < layout.bits; ++j) {
    uint32_t line[kPanel] = {};
    const auto take = [&](size_t from, size_t first_bit, uint32_t mask, size_t to_bit) {
      for (size_t lane = 0; lane < kPanel; ++lane) {
        line[lane] |= (block.lines[from][lane] >> first_bit & kEachByte * mask) << to_bit;
      }
    };
    for (size_t half = 0; j < 4 && half < 2; ++half) take(j + 4 * half, 0, 15, 4 * half);
    for (size_t from = 0; j >= 4 && from < kBlockLines; ++from) take(from, j, 1, from);
    append(line);
  }
  for (size_t f = 0; f < layout.factors(); ++f) {
    if (layout.scales != Scales::nested) {
      append(block.factors[f]);
      continue;
    }
    uint8_t narrow[kPanel];
    for (size_t lane = 0; lane < kPanel; ++lane) narrow[lane] = uint8_t(block.factors[f][lane]);
    append(narrow);
  }
  if (index % kNestedBlocks == 0) {
    std::memcpy(panel + layout.header_offset(index), block.header, layout.header_bytes());
  }
}

template <Format Type>
[[gnu::flatten]] void repack_as(const QuantizedMatrix& rows, std::byte* panel) {
  constexpr BlockLayout kLayout = layout_of(Type);
  constexpr size_t kBlocks = kLayout.scales == Scales::nested ? kNestedBlocks : 1;
  const size_t row_bytes = rows.row_bytes();
  LooseBlock block{};
  for (size_t i = 0; i < rows.width / kBlock; ++i) {
    const auto* from = static_cast<const uint8_t*>(rows.data) + i / kBlocks * stored_bytes(Type);
    for (size_t lane = 0; lane < rows.rows; ++lane, from += row_bytes) {
      if constexpr (kBlocks == 1) {
        read_plain<Type>(from, lane, block);
      } else if constexpr (kLayout.offsets) {
        read_with_minima<Type>(from, i % kBlocks, lane, block);
      } else {
        read_q6_k(from, i % kBlocks, lane, block);
      }
    }
    write_block(kLayout, block, i, panel);
  }
}

}  // namespace

size_t QuantizedMatrix::row_bytes() const {
  require(format >= Format::q4_0 && format <= Format::q6_k, "this is no block type of GGUF");
  const size_t unit = layout_of(format).scales == Scales::nested ? kNestedBlocks * kBlock : kBlock;
  require(width % unit == 0, "a row of {} values is not whole blocks of {}", width, unit);
  return checked_product(width / unit, stored_bytes(format));
}

size_t quantized_panel_bytes(Format format, size_t inputs) {
  const BlockLayout layout = layout_of(format);
  return layout.block_offset(ceil_div(inputs, kBlock) - 1) + layout.block_bytes();
}

void repack_panel(const QuantizedMatrix& rows, std::byte* panel) {
  static constexpr std::array kRepackers{repack_as<Format::q4_0>, repack_as<Format::q4_1>,
                                         repack_as<Format::q5_0>, repack_as<Format::q5_1>,
                                         repack_as<Format::q8_0>, repack_as<Format::q4_k>,
                                         repack_as<Format::q5_k>, repack_as<Format::q6_k>};
  kRepackers[size_t(rows.format) - size_t(Format::q4_0)](rows, panel);
}

void quantize_panel(const Kernels& kernels, const float* columns, std::span<const float> importance,
                    Format format, std::byte* panel) {
  const BlockLayout layout = layout_of(format);
  LooseBlock block{};
  for (size_t i = 0; i < importance.size() / kBlock; ++i) {
    kernels.integers.round_weights(columns + i * kBlock * kPanel, &importance[i * kBlock],
                                   layout.bits, block);
    write_block(layout, block, i, panel);
  }
}

}  // namespace fuselet::ops
