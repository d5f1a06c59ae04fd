// The register tile under float linears and both halves of attention.
#pragma once

#include "ops/kernels/dot.h"

namespace fuselet::ops::FUSELET_ISA {

inline constexpr size_t kPanelVectors = kPanel / kLanes;

/// The largest tile: its rows, and its vectors of sums.
struct TileLimits {
  size_t rows;
  size_t sums;

  /// The most panels that a tile of so many rows takes. Four streams already saturate memory.
  constexpr size_t panels(size_t tile_rows) const {
    const size_t fit = sums / (tile_rows * kPanelVectors);
    return fit < 4 ? fit : 4;
  }
};
inline constexpr TileLimits kPlainTile{kTileRows, kTileSums};
inline constexpr TileLimits kPairedTile{8, 16};

/// With 16 registers, a paired tile is too small to gain.
inline constexpr bool kCanPair = HWY_TARGET == HWY_AVX3;

/// Null for a panel that is not paired.
HWY_INLINE const PanelBalance* balance_of(const Product& product, size_t panel) {
  return product.balances != nullptr && product.balances[panel].paired ? product.balances + panel
                                                                       : nullptr;
}

// Each kind of panel is read in lines of kPanel outputs by kDepth inputs.

template <class T>
struct PlainLines {
  static constexpr size_t kDepth = 1;
  static constexpr size_t kBytes = kPanel * sizeof(T);
  static HWY_INLINE Vec read(const std::byte* line, size_t vector, size_t /*input*/) {
    return load(reinterpret_cast<const T*>(line) + vector * kLanes);
  }
  static HWY_INLINE void write_two(const Vec (&inputs)[2], std::byte* line) {
    store(inputs[0], reinterpret_cast<T*>(line));
    store(inputs[1], reinterpret_cast<T*>(line) + kPanel);
  }
};

/// Two inputs share each 32-bit lane, so that either widens in one instruction.
struct Bf16Lines {
  static constexpr size_t kDepth = 2;
  static constexpr size_t kBytes = kPanel * 4;
  static HWY_INLINE Vec read(const std::byte* line, size_t vector, size_t input) {
    const auto pairs = hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(line) + vector * kLanes);
    return hn::BitCast(kFloats, input == 0 ? hn::ShiftLeft<16>(pairs)
                                           : hn::And(pairs, hn::Set(kWords, 0xFFFF0000)));
  }
  /// The values must be exact in bf16.
  static HWY_INLINE void write_two(const Vec (&inputs)[2], std::byte* line) {
    const auto pairs =
        hn::Or(hn::ShiftRight<16>(hn::BitCast(kWords, inputs[0])), hn::BitCast(kWords, inputs[1]));
    hn::StoreU(pairs, kWords, reinterpret_cast<uint32_t*>(line));
  }
};

template <class Body>
HWY_INLINE void with_lines(Format format, const Body& body) {
  switch (format) {
    case Format::f32: return body(PlainLines<float>{});
    case Format::f16: return body(PlainLines<F16>{});
    default: return body(Bf16Lines{});
  }
}

/// Each word, here and in `a`, is a pair of int16, and counts as one input. A row of `a` has its
/// scale at kRun. The sums must fit in int32.
struct IntegerLines : PlainLines<float> {};

/// c = a · panels, or c += a · panels, for at most one run.
struct Tile {
  /// Rows are kRunStride apart.
  const float* a;
  size_t depth;
  const std::byte* panels;
  size_t panel_bytes;
  size_t line_bytes;
  float* c;
  size_t c_stride;
  bool accumulate;
  /// With each line read, the tile prefetches here in each panel, and moves on by the step.
  const std::byte* ahead = nullptr;
  size_t ahead_step = 0;
  size_t ahead_panel_bytes = panel_bytes;
  /// Of IntegerLines, if not null: the first panel's line of scales, one for each output.
  const std::byte* scales = nullptr;
};

enum class Sums : uint8_t {
  plain,
  /// A zero in `a` contributes nothing, even against NaN. That is slow, and has the plain bits.
  skipping_zeros,
  /// See pairing.h. The excess is left in the sums.
  paired,
};

template <size_t Rows, size_t Vectors, class Lines>
HWY_INLINE void add_pairing_group(const float* a, const std::byte* line, size_t panel_bytes,
                                  Vec (&sums)[Rows][Vectors]) {
  FUSELET_UNROLL
  for (size_t k = 0; k < 2; ++k) {
    FUSELET_UNROLL
    for (size_t i = 0; i < Rows * Vectors; ++i) {
      // The operands of the shorter side stay in registers.
      const size_t r = Rows < Vectors ? i % Rows : i / Vectors;
      const size_t v = Rows < Vectors ? i / Rows : i % Vectors;
      const auto x = [&](size_t at) FUSELET_LAMBDA { return splat(a[r * kRunStride + at]); };
      const auto w = [&](size_t at) FUSELET_LAMBDA {
        const size_t offset = at / Lines::kDepth * Lines::kBytes + v / kPanelVectors * panel_bytes;
        return Lines::read(line + offset, v % kPanelVectors, at % Lines::kDepth);
      };
      sums[r][v] = k == 0 ? hn::MulAdd(x(0) + w(1), w(0) + x(1), sums[r][v])
                          : hn::MulAdd(x(2) - w(3), w(2) - x(3), sums[r][v]);
      sums[r][v] = hn::MulAdd(x(4 + k), w(4 + k), sums[r][v]);
    }
  }
}

template <size_t Rows, size_t Panels, class Lines, Sums Kind = Sums::plain>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  constexpr size_t kVectors = Panels * kPanelVectors;
  constexpr bool kIntegers = std::is_same_v<Lines, IntegerLines>;
  constexpr std::conditional_t<kIntegers, decltype(kInts), Floats> kSums{};
  hn::Vec<decltype(kSums)> sums[Rows][kVectors];
  FUSELET_UNROLL
  for (size_t i = 0; i < Rows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kSums);

  const size_t panel_bytes = tile.panel_bytes;
  const std::byte* line = tile.panels;
  const std::byte* ahead = tile.ahead;
  const auto prefetch_line = [&]() FUSELET_LAMBDA {
    FUSELET_UNROLL
    for (size_t p = 0; p < Panels; ++p) __builtin_prefetch(ahead + p * tile.ahead_panel_bytes);
    ahead += tile.ahead_step;
  };
  const float* a = tile.a;
  const float* const end = a + tile.depth;
  if constexpr (Kind == Sums::paired) {
    for (; a + kPairingGroup <= end; a += kPairingGroup) {
      FUSELET_UNROLL
      for (size_t k = 0; k < kPairingGroup; k += Lines::kDepth) prefetch_line();
      add_pairing_group<Rows, kVectors, Lines>(a, line, panel_bytes, sums);
      line += kPairingGroup / Lines::kDepth * Lines::kBytes;
    }
  }
  for (; a < end; a += Lines::kDepth) {
    prefetch_line();
    FUSELET_UNROLL
    for (size_t input = 0; input < Lines::kDepth; ++input) {
      Vec weights[kVectors];
      FUSELET_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        weights[v] = Lines::read(line + v / kPanelVectors * panel_bytes, v % kPanelVectors, input);
      }
      FUSELET_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        const float* value = a + r * kRunStride + input;
        if (Kind == Sums::skipping_zeros && *value == 0) continue;
        FUSELET_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          if constexpr (kIntegers) {
            sums[r][v] = dot_halves(sums[r][v], splat_word(value), hn::BitCast(kInts, weights[v]));
          } else {
            sums[r][v] = hn::MulAdd(splat(*value), weights[v], sums[r][v]);
          }
        }
      }
    }
    line += tile.line_bytes;
  }

  float* const c = tile.c;
  const size_t c_stride = tile.c_stride;
  const bool accumulate = tile.accumulate;
  const float* const row_scales = tile.a + kRun;
  const std::byte* const scales = tile.scales;
  FUSELET_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    FUSELET_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      float* to = c + r * c_stride + v * kLanes;
      if constexpr (kIntegers) {
        const Vec sum = hn::ConvertTo(kFloats, sums[r][v]) * splat(row_scales[r * kRunStride]);
        const size_t panel = v / kPanelVectors * panel_bytes;
        store(scales == nullptr ? sum : sum * Lines::read(scales + panel, v % kPanelVectors, 0),
              to);
      } else {
        store(accumulate ? load(to) + sums[r][v] : sums[r][v], to);
      }
    }
  }
}

/// For a shape that is known only at run time, and within the limits.
template <class Lines, Sums Kind = Sums::plain, TileLimits Limits = kPlainTile,
          size_t Rows = Limits.rows, size_t Panels = Limits.panels(Rows)>
HWY_INLINE void multiply_shape(const Tile& tile, size_t rows, size_t panels) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_shape<Lines, Kind, Limits, Rows - 1>(tile, rows, panels);
  }
  if constexpr (Panels > 1) {
    if (panels < Panels) {
      return multiply_shape<Lines, Kind, Limits, Rows, Panels - 1>(tile, Rows, panels);
    }
  }
  multiply_tile<Rows, Panels, Lines, Kind>(tile);
}

/// The epilogue's operands are often in another core's cache, and arrive while a tile is summed.
HWY_INLINE void prefetch_epilogue(const Product& product, size_t row, size_t rows, size_t panel,
                                  size_t panels) {
  prefetch<true>(product.result, row, rows, panel * kPanel, panels * kPanel);
  prefetch(product.operand, row, rows, panel * kPanel, panels * kPanel);
}

/// Deals `total` things into the fewest runs of at most `most`, as evenly as can be.
template <class Body>
HWY_INLINE void for_even_parts(size_t total, size_t most, const Body& body) {
  if (total <= most) return total == 0 ? void() : body(size_t{0}, total);
  const size_t parts = parts_of(total, most);
  const size_t size = total / parts;
  for (size_t part = 0, first = 0; part < parts; ++part) {
    const size_t count = size + (part < total % parts ? 1 : 0);
    body(first, count);
    first += count;
  }
}

}  // namespace fuselet::ops::FUSELET_ISA
