// Products of packed rows with packed float weights, from one row (GEMV) to a cache block (GEMM).
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

/// Paired tiles keep every unit busy, so 16-bit weights are widened once for so many of them.
constexpr size_t kTilesWorthWidening = 4;

template <class Lines>
void widen(const Tile& tile, size_t panels, float* to) {
  for (size_t panel = 0; panel < panels; ++panel, to += kRun * kPanel) {
    const std::byte* line = tile.panels + panel * tile.panel_bytes;
    for (size_t k = 0, depth = tile.depth; k < depth; k += Lines::kDepth, line += Lines::kBytes) {
      FUSELET_UNROLL
      for (size_t i = 0; i < Lines::kDepth; ++i)
        store(Lines::read(line, 0, i), to + (k + i) * kPanel);
    }
  }
}

struct Range {
  size_t first;
  size_t count;
};

// One run of a few panels stays in cache while every row passes over it. Meanwhile those rows'
// tiles prefetch the next such slice, each a share, so that memory is read at a steady rate.
template <class Lines, Sums Kind>
void multiply_as(const Product& product, Range own_rows, Range own_panels) {
  using Wide = PlainLines<float>;
  constexpr TileLimits kLimits = Kind == Sums::paired ? kPairedTile : kPlainTile;
  constexpr size_t kRunBytes = kRun / Lines::kDepth * Lines::kBytes;
  if (own_rows.count == 0) return;
  const size_t row_tiles = parts_of(own_rows.count, kLimits.rows);
  const size_t most_panels = kLimits.panels(parts_of(own_rows.count, row_tiles));
  const bool widens =
      Kind == Sums::paired && !std::is_same_v<Lines, Wide> && row_tiles >= kTilesWorthWidening;
  HWY_ALIGN float wide[Kind == Sums::paired ? kLimits.panels(kLimits.rows) * kRun * kPanel : 1];
  for_even_parts(own_panels.count, most_panels, [&](size_t offset, size_t panels) {
    const size_t first_panel = own_panels.first + offset;
    const std::byte* start = product.panels + first_panel * product.panel_bytes;
    const std::byte* following = first_panel + panels < product.panel_count
                                     ? start + panels * product.panel_bytes
                                     : product.next_panels;
    for (size_t run = 0; run * kRun < product.depth; ++run) {
      const size_t left = product.depth - run * kRun;
      Tile tile{.depth = smaller(kRun, left),
                .panels = start + run * kRunBytes,
                .panel_bytes = product.panel_bytes,
                .line_bytes = Lines::kBytes,
                .c_stride = product.c_stride,
                .accumulate = run > 0};
      const size_t lines = widens ? tile.depth : parts_of(tile.depth, Lines::kDepth);
      const size_t next_depth = smaller(kRun, left > kRun ? left - kRun : product.depth);
      tile.ahead = left > kRun ? tile.panels + kRunBytes : following;
      tile.ahead_step = parts_of(next_depth * Lines::kBytes / Lines::kDepth, lines * row_tiles);
      if (row_tiles == 1) {
        tile.ahead = tile.panels + product.prefetch_bytes / panels;
        tile.ahead_step = Lines::kBytes;
      }
      if (widens) {
        widen<Lines>(tile, panels, wide);
        tile.panels = reinterpret_cast<const std::byte*>(wide);
        tile.panel_bytes = kRun * Wide::kBytes;
        tile.line_bytes = Wide::kBytes;
      }
      for_even_parts(own_rows.count, kLimits.rows, [&](size_t row, size_t rows) {
        const size_t first_row = own_rows.first + row;
        tile.a = product.a + (run * product.rows + first_row) * kRunStride;
        tile.c = product.c + first_row * product.c_stride + first_panel * kPanel;
        if (left <= kRun) prefetch_epilogue(product, first_row, rows, first_panel, panels);
        widens ? multiply_shape<Wide, Kind, kLimits>(tile, rows, panels)
               : multiply_shape<Lines, Kind, kLimits>(tile, rows, panels);
        tile.ahead += lines * tile.ahead_step;
      });
    }
  });
}

void multiply(Format format, const Product& product) {
  for (size_t first = 0, end = 0; first < product.panel_count; first = end) {
    const auto pairs = [&](size_t panel) { return balance_of(product, panel) != nullptr; };
    while (end < product.panel_count && pairs(end) == pairs(first)) ++end;
    const size_t paired = pairs(first) ? product.paired_rows : 0;
    const Range panels{first, end - first};
    with_lines(format, [&]<class Lines>(Lines) {
      if constexpr (kCanPair) multiply_as<Lines, Sums::paired>(product, {0, paired}, panels);
      multiply_as<Lines, Sums::plain>(product, {paired, product.rows - paired}, panels);
    });
  }
}

void unpack(Format format, const std::byte* panel, size_t lane, size_t depth, float* y) {
  with_lines(format, [&]<class Lines>(Lines) {
    for (size_t k = 0; k < depth; ++k) {
      float values[kLanes];
      const std::byte* line = panel + k / Lines::kDepth * Lines::kBytes;
      store(Lines::read(line, lane / kLanes, k % Lines::kDepth), values);
      y[k] = values[lane % kLanes];
    }
  });
}

template <bool Paired>
double peak_of(size_t rounds) {
  Vec sums[kTileSums];
  FUSELET_UNROLL
  for (size_t i = 0; i < kTileSums; ++i) sums[i] = hn::Iota(kFloats, float(i));
  const Vec factor = splat(1 / float(rounds + 1));
  // In a paired group, four multiply-adds and four additions do the work of six multiply-adds.
  constexpr size_t kAdders = Paired ? kTileSums / 2 : 0;
  for (size_t round = 0; round < rounds; ++round) {
    FUSELET_UNROLL
    for (size_t i = 0; i < kTileSums; ++i) {
      sums[i] = Paired && i % 2 == 0 ? sums[i] + factor : hn::MulAdd(sums[i], factor, splat(1));
    }
  }
  Vec all = zero();
  FUSELET_UNROLL
  for (const Vec& sum : sums) all = all + sum;
  return sum_lanes(all) > 0 ? double(rounds * (2 * kTileSums - kAdders) * kLanes) : 0;
}

double peak_arithmetic(size_t rounds, bool paired) {
  return paired && kCanPair ? peak_of<true>(rounds) : peak_of<false>(rounds);
}

float peak_read(const float* data, size_t count) {
  constexpr size_t kStreams = 4;
  const size_t length = count / kStreams / kPanel * kPanel;
  Vec sums[kStreams] = {zero(), zero(), zero(), zero()};
  for (size_t i = 0; i < length; i += kPanel) {
    FUSELET_UNROLL
    for (size_t stream = 0; stream < kStreams; ++stream) {
      sums[stream] = sums[stream] + load(data + stream * length + i);  // one load a cache line
    }
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

}  // namespace

constinit const ProductKernels kProductKernels{multiply, unpack, peak_arithmetic, peak_read};

}  // namespace fuselet::ops::FUSELET_ISA
