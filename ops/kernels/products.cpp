// Products of packed rows with packed float weights, from one row (GEMV) to a cache block (GEMM).
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

template <class Body>
HWY_INLINE void with_lines(Format format, const Body& body) {
  switch (format) {
    case Format::f32: return body(PlainLines<float>{});
    case Format::f16: return body(PlainLines<F16>{});
    default: return body(PairedLines{});
  }
}

// One run of a few panels stays in cache while every row passes over it. Meanwhile those rows'
// tiles prefetch the next such slice, each a share, so that memory is read at a steady rate.
template <class Lines>
void multiply_as(const Product& product) {
  constexpr size_t kRunBytes = kRun / Lines::kDepth * Lines::kBytes;
  const size_t row_tiles = parts_of(product.rows, kTileRows);
  const size_t most_panels = tile_panels(parts_of(product.rows, row_tiles));
  Tile tile{.panel_bytes = product.panel_bytes,
            .line_bytes = Lines::kBytes,
            .c_stride = product.c_stride};
  for_even_parts(product.panel_count, most_panels, [&](size_t first_panel, size_t panels) {
    const std::byte* start = product.panels + first_panel * product.panel_bytes;
    const std::byte* following = first_panel + panels < product.panel_count
                                     ? start + panels * product.panel_bytes
                                     : product.next_panels;
    for (size_t run = 0; run * kRun < product.depth; ++run) {
      const size_t left = product.depth - run * kRun;
      tile.depth = smaller(kRun, left);
      tile.panels = start + run * kRunBytes;
      tile.accumulate = run > 0;
      const size_t lines = parts_of(tile.depth, Lines::kDepth);
      const size_t next_depth = smaller(kRun, left > kRun ? left - kRun : product.depth);
      tile.ahead = left > kRun ? tile.panels + kRunBytes : following;
      tile.ahead_step = parts_of(next_depth * Lines::kBytes, tile.depth * row_tiles);
      if (row_tiles == 1) {
        tile.ahead = tile.panels + product.prefetch_bytes / panels;
        tile.ahead_step = Lines::kBytes;
      }
      for_even_parts(product.rows, kTileRows, [&](size_t first_row, size_t rows) {
        tile.a = product.a + (run * product.rows + first_row) * kRunStride;
        tile.c = product.c + first_row * product.c_stride + first_panel * kPanel;
        if (left <= kRun) prefetch_epilogue(product, first_row, rows, first_panel, panels);
        multiply_tile<Lines>(tile, rows, panels);
        tile.ahead += lines * tile.ahead_step;
      });
    }
  });
}

void multiply(Format format, const Product& product) {
  with_lines(format, [&]<class Lines>(Lines) { multiply_as<Lines>(product); });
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

double peak_arithmetic(size_t rounds) {
  Vec sums[kTileSums];
  FUSELET_UNROLL
  for (size_t i = 0; i < kTileSums; ++i) sums[i] = hn::Iota(kFloats, float(i));
  const Vec factor = splat(1 / float(rounds + 1));
  for (size_t round = 0; round < rounds; ++round) {
    FUSELET_UNROLL
    for (Vec& sum : sums) sum = hn::MulAdd(sum, factor, splat(1));
  }
  Vec all = zero();
  FUSELET_UNROLL
  for (const Vec& sum : sums) all = all + sum;
  return sum_lanes(all) > 0 ? 2.0 * double(rounds * kTileSums * kLanes) : 0;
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
