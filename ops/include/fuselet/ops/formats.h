#pragma once

#include <cstddef>
#include <cstdint>

namespace fuselet::ops {

/// How weights are held. 16-bit weights stay 16-bit, and quantised ones keep their exact values.
enum class Format : uint8_t {
  f32,
  f16,
  bf16,
  // The block types of GGUF files.
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q4_k,
  q5_k,
  q6_k,
  // What packing can round float weights to: so many bits, and a bf16 scale for each 32.
  q4,
  q6,
  q8,
};

constexpr bool is_quantized(Format format) { return format > Format::bf16; }

}  // namespace fuselet::ops
