// The layout of quantised panels and of the activations that meet them. It is the same on every
// instruction set.
#pragma once

#include "fuselet/ops/formats.h"

namespace fuselet::ops {

/// Weights are interleaved in panels of this many outputs, so that each lane sums one output.
inline constexpr size_t kPanel = 16;
/// Quantised weights and activations have a scale for each block of this many inputs.
inline constexpr size_t kBlock = 32;
/// A line holds one word for each output of a panel: the one-byte codes of four inputs.
inline constexpr size_t kLineBytes = kPanel * 4;
inline constexpr size_t kBlockLines = kBlock / 4;
/// Nested scales share their factor over this many blocks.
inline constexpr size_t kNestedBlocks = 8;

enum class Scales : uint8_t {
  f16,
  bf16,
  /// An int8 times an f16 factor. The factors stand before each run of kNestedBlocks blocks.
  nested,
};

/// A weight is scale · (code − 2^(bits − 1)), or, with offsets, scale · code + offset.
///
/// A block of a panel is `bits` lines, then each output's scale, then its second scale or offset.
/// Below 8 bits, stored line j has the low four bits of lines j and j + 4. The fifth bit of line j
/// is bit j of each byte of stored line 4, and the sixth likewise of stored line 5.
struct BlockLayout {
  size_t bits;
  Scales scales;
  bool offsets = false;
  /// Each half of a block has a scale of its own.
  bool halves = false;

  [[gnu::always_inline]] constexpr size_t factors() const { return offsets || halves ? 2 : 1; }
  [[gnu::always_inline]] constexpr size_t block_bytes() const {
    return bits * kLineBytes + factors() * kPanel * (scales == Scales::nested ? 1 : 2);
  }
  [[gnu::always_inline]] constexpr size_t header_bytes() const {
    return scales == Scales::nested ? (offsets ? 2 : 1) * kPanel * 2 : 0;
  }
  [[gnu::always_inline]] constexpr size_t header_offset(size_t block) const {
    return block / kNestedBlocks * (header_bytes() + kNestedBlocks * block_bytes());
  }
  [[gnu::always_inline]] constexpr size_t block_offset(size_t block) const {
    return (block / kNestedBlocks + 1) * header_bytes() + block * block_bytes();
  }
};

[[gnu::always_inline]] constexpr BlockLayout layout_of(Format format) {
  switch (format) {
    case Format::q4_0: return {4, Scales::f16};
    case Format::q4_1: return {4, Scales::f16, true};
    case Format::q5_0: return {5, Scales::f16};
    case Format::q5_1: return {5, Scales::f16, true};
    case Format::q8_0: return {8, Scales::f16};
    case Format::q4_k: return {4, Scales::nested, true};
    case Format::q5_k: return {5, Scales::nested, true};
    case Format::q6_k: return {6, Scales::nested, false, true};
    case Format::q4: return {4, Scales::bf16};
    case Format::q6: return {6, Scales::bf16};
    default: return {8, Scales::bf16};
  }
}

/// A block of a panel before its bits are packed. Scales are the bits of their stored type.
struct LooseBlock {
  uint32_t lines[kBlockLines][kPanel];
  uint16_t factors[2][kPanel];
  uint16_t header[2][kPanel];
};

/// A block of one token's activations: scale · code.
struct ActivationBlock {
  int8_t codes[kBlock];
  float scale;
  /// The sum of the activations, for weights with offsets.
  float sum;
  /// Of all the codes and of their first half. They take the weights' zero point out of a product.
  int32_t negated_sum;
  int32_t negated_half_sum;
};

}  // namespace fuselet::ops
