// Quantised panels, from GGUF's blocks or from floats. Codes move a line at a time, in loops
// that the compiler vectorises.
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

using Line = uint32_t[kPanel];

/// Adds `count` bits of each byte of `from`, from bit `first` on, to `to` at bit `place`.
void move_bits(const Line& from, size_t first, size_t count, Line& to, size_t place) {
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kPanel; ++lane) {
    to[lane] |= (from[lane] >> first & kEachByte * ((1U << count) - 1)) << place;
  }
}

/// The size of GGUF's unit, which for the K types is kNestedBlocks of our blocks.
constexpr size_t stored_bytes(Format format) {
  const BlockLayout layout = layout_of(format);
  if (layout.scales != Scales::nested) return layout.bits * 4 + 2 * layout.factors();
  return layout.bits * 32 + (layout.halves ? 18 : 16);
}

/// Q4_0 to Q8_0 hold a scale, perhaps an offset, perhaps the fifth bits, and the low bits. Q4_K and
/// Q5_K hold two factors, 12 bytes of 6-bit scales and minima, perhaps the fifth bits, and the low
/// bits. Q6_K holds the low bits, the high bits, 16 scales and their factor.
constexpr size_t first_code_byte(const BlockLayout& layout) {
  return layout.scales != Scales::nested ? 2 * layout.factors() : layout.offsets ? 16 : 0;
}

/// Of block `i` of one output's unit.
template <BlockLayout Layout>
void read_factors(const uint8_t* unit, size_t i, size_t lane, LooseBlock& to) {
  for (size_t f = 0; f < Layout.factors(); ++f) {
    if constexpr (Layout.scales != Scales::nested) {
      to.factors[f][lane] = read<uint16_t>(unit, f);
    } else if constexpr (Layout.offsets) {
      const uint8_t* six = unit + 4;
      const uint8_t first = six[4 * f + i % 4];
      to.factors[f][lane] = i < 4 ? first & 63 : (six[i + 4] >> 4 * f & 15) | (first >> 6) << 4;
      // The minimum is subtracted.
      if (i == 0) to.header[f][lane] = read<uint16_t>(unit, f) ^ f << 15;
    } else {
      to.factors[f][lane] = unit[192 + 2 * i + f];
      if (i == 0) to.header[0][lane] = read<uint16_t>(unit + 208);
    }
  }
}

/// Line `j` of block `i`, from the words of a unit's codes.
template <BlockLayout Layout>
void read_line(const Line* words, size_t i, size_t j, Line& to) {
  constexpr bool kFifthBits = Layout.bits == 5;
  Line line = {};
  if constexpr (Layout.bits == 8) {
    for (size_t lane = 0; lane < kPanel; ++lane) line[lane] = words[j][lane] ^ kEachByte * 0x80;
  } else if constexpr (Layout.scales != Scales::nested) {
    move_bits(words[kFifthBits + j % 4], j / 4 * 4, 4, line, 0);
    for (size_t lane = 0; kFifthBits && lane < kPanel; ++lane) {
      line[lane] |= ((words[0][lane] >> 4 * j & 15) * 0x204081 & kEachByte) << 4;
    }
  } else if constexpr (Layout.offsets) {
    move_bits(words[(kFifthBits + i / 2) * 8 + j], i % 2 * 4, 4, line, 0);
    if (kFifthBits) move_bits(words[j], i, 1, line, 4);
  } else {
    move_bits(words[i / 4 * 16 + i % 2 * 8 + j], i % 4 / 2 * 4, 4, line, 0);
    move_bits(words[32 + i / 4 * 8 + j], i % 4 * 2, 2, line, 4);
  }
  std::memcpy(to, line, sizeof line);
}

void write_block(const BlockLayout& layout, const LooseBlock& block, size_t index,
                 std::byte* panel) {
  std::byte* to = panel + layout.block_offset(index);
  const auto append = [&](const auto& values) {
    std::memcpy(to, values, sizeof values);
    to += sizeof values;
  };
  if (layout.bits == 8) append(block.lines);
#pragma GCC unroll 8
  for (size_t j = 0; j < layout.bits % 8; ++j) {
    Line line = {};
#pragma GCC unroll 8
    for (size_t from = 0; from < kBlockLines; ++from) {
      if (j >= 4) move_bits(block.lines[from], j, 1, line, from);
      if (j == from % 4) move_bits(block.lines[from], 0, 4, line, from / 4 * 4);
    }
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
  constexpr size_t kWords = kBlocks * kLayout.bits;
  Line words[kWords] = {};
  for (size_t first = 0; first < rows.width / kBlock; first += kBlocks) {
    const size_t offset = first / kBlocks * stored_bytes(Type);
    const auto* unit = static_cast<const uint8_t*>(rows.data) + offset;
    // The next panel's rows, in the order of their addresses.
    for (size_t at = 0; at < kPanel * stored_bytes(Type); at += 64) {
      __builtin_prefetch(unit - offset + kPanel * (row_bytes + offset) + at);
    }
    for (size_t lane = 0; lane < rows.rows; ++lane) {
      const uint8_t* from = unit + lane * row_bytes;
#pragma GCC unroll 8
      for (size_t word = 0; word < kWords; ++word) {
        words[word][lane] = read<uint32_t>(from + first_code_byte(kLayout), word);
      }
    }
    for (size_t i = 0; i < kBlocks; ++i) {
      for (size_t lane = 0; lane < rows.rows; ++lane) {
        read_factors<kLayout>(unit + lane * row_bytes, i, lane, block);
      }
#pragma GCC unroll 8
      for (size_t j = 0; j < kBlockLines; ++j) read_line<kLayout>(words, i, j, block.lines[j]);
      write_block(kLayout, block, first + i, panel);
    }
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
