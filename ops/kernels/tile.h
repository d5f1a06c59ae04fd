// The register tile under float linears and both halves of attention.
#pragma once

#include "ops/kernels/dot.h"

namespace fuselet::ops::FUSELET_ISA {

inline constexpr size_t kPanelVectors = kPanel / kLanes;

/// The most panels that a tile of `rows` rows takes. Four streams already saturate memory.
constexpr size_t tile_panels(size_t rows) {
  const size_t fit = kTileSums / (rows * kPanelVectors);
  return fit < 4 ? fit : 4;
}

// Each kind of panel is read in lines of kPanel outputs by kDepth inputs.

template <class T>
struct PlainLines {
  static constexpr size_t kDepth = 1;
  static constexpr size_t kBytes = kPanel * sizeof(T);
  static HWY_INLINE Vec read(const std::byte* line, size_t vector, size_t /*input*/) {
    return load(reinterpret_cast<const T*>(line) + vector * kLanes);
  }
};

/// Two inputs share each 32-bit lane, so that either widens in one instruction.
struct PairedLines {
  static constexpr size_t kDepth = 2;
  static constexpr size_t kBytes = kPanel * 4;
  static HWY_INLINE Vec read(const std::byte* line, size_t vector, size_t input) {
    const auto pairs = hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(line) + vector * kLanes);
    return hn::BitCast(kFloats, input == 0 ? hn::ShiftLeft<16>(pairs)
                                           : hn::And(pairs, hn::Set(kWords, 0xFFFF0000)));
  }
};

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
  /// Of IntegerLines, if not null: the first panel's line of scales, one for each output.
  const std::byte* scales = nullptr;
};

/// With SkipZeros a zero in `a` contributes nothing, even against NaN. That is slow, and has
/// otherwise the same bits.
template <size_t Rows, size_t Panels, class Lines, bool SkipZeros = false>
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
  for (const float *a = tile.a, *end = a + tile.depth; a < end; a += Lines::kDepth) {
    FUSELET_UNROLL
    for (size_t p = 0; p < Panels; ++p) __builtin_prefetch(ahead + p * panel_bytes);
    ahead += tile.ahead_step;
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
        if (SkipZeros && *value == 0) continue;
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

/// Calls `body.operator()<Rows, Panels>()` for a shape that is known only at run time.
template <size_t Rows, size_t Panels, class Body>
HWY_INLINE void with_tile_shape(size_t rows, size_t panels, const Body& body) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return with_tile_shape<Rows - 1, tile_panels(Rows - 1)>(rows, panels, body);
  }
  if constexpr (Panels > 1) {
    if (panels < Panels) {
      return with_tile_shape<Rows, Panels - 1>(Rows, panels, body);
    }
  }
  body.template operator()<Rows, Panels>();
}

/// `rows` is at most kTileRows, and `panels` at most tile_panels(rows).
template <class Lines>
void multiply_tile(const Tile& tile, size_t rows, size_t panels) {
  with_tile_shape<kTileRows, tile_panels(kTileRows)>(
      rows, panels,
      [&]<size_t Rows, size_t Panels>() { multiply_tile<Rows, Panels, Lines>(tile); });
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
