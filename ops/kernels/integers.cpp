// Products of int8 activations with quantised panels. Codes are unpacked in registers, each block
// is summed exactly in integers, and the blocks are scaled and added in order.
#include "ops/kernels/dot.h"
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

constexpr size_t kRows = HWY_TARGET == HWY_AVX3 ? 6 : HWY_TARGET == HWY_EMU128 ? 1 : 4;

/// A few rows are bound by memory, which is fastest as one stream, prefetched far ahead.
constexpr size_t panels_for(size_t rows) { return kLanes == kPanel && rows > 2 ? 2 : 1; }

HWY_INLINE Ints each_byte(uint8_t bits) { return hn::Set(kInts, int32_t(bits * 0x01010101U)); }

/// Reads one vector of outputs from a block of a panel.
template <size_t Bits>
struct BlockReader {
  const std::byte* block;
  size_t vector;

  HWY_INLINE Ints stored(size_t line) const {
    return load_words(block + line * kLineBytes + vector * kLanes * 4);
  }

  HWY_INLINE Ints codes(size_t line) const {
    if constexpr (Bits == 8) return stored(line);
    Ints result = hn::And(hn::ShiftRightSame(stored(line % 4), int(line / 4 * 4)), each_byte(15));
    FUSELET_UNROLL
    for (size_t bit = 4; bit < Bits; ++bit) {
      const Ints moved = line < bit ? hn::ShiftLeftSame(stored(bit), int(bit - line))
                                    : hn::ShiftRightSame(stored(bit), int(line - bit));
      result = hn::OrAnd(result, moved, each_byte(1U << bit));
    }
    return result;
  }

  /// The scale, or with `index` 1 the second scale or the offset. `header` holds its f16 factor.
  HWY_INLINE Vec factor(Scales scales, size_t index, const std::byte* header) const {
    const std::byte* factors = block + Bits * kLineBytes;
    const size_t first = index * kPanel + vector * kLanes;
    if (scales == Scales::f16) return load(reinterpret_cast<const F16*>(factors) + first);
    if (scales == Scales::bf16) return load(reinterpret_cast<const BF16*>(factors) + first);
    const auto narrow =
        hn::LoadU(hn::Rebind<int8_t, Floats>(), reinterpret_cast<const int8_t*>(factors) + first);
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, narrow)) *
           load(reinterpret_cast<const F16*>(header) + vector * kLanes);
  }
};

struct IntegerTile {
  Scales scales;
  /// [block][row], where there are `a_stride` rows.
  const ActivationBlock* a;
  size_t a_stride;
  size_t blocks;
  const std::byte* panels;
  size_t panel_bytes;
  /// A tile with room for more panels repeats the last one.
  size_t panel_count;
  float* c;
  size_t c_stride;
  /// With each block, the tile prefetches `ahead_step` bytes from here.
  const std::byte* ahead;
  size_t ahead_step;
};

template <BlockLayout Layout, size_t Rows>
HWY_NOINLINE void multiply_tile(const IntegerTile& tile) {
  constexpr size_t kBits = Layout.bits;
  constexpr size_t kPanels = panels_for(Rows);
  constexpr size_t kVectors = kPanels * kPanelVectors;
  constexpr size_t kParts = Layout.halves ? 2 : 1;
  constexpr bool kSigned = kBits == 8 && !kTakesUnsignedBytes;
  const BlockLayout layout{kBits, Layout.scales == Scales::f16 ? tile.scales : Layout.scales,
                           Layout.offsets, Layout.halves};
  size_t starts[kPanels];
  FUSELET_UNROLL
  for (size_t p = 0; p < kPanels; ++p) {
    starts[p] = smaller(p, tile.panel_count - 1) * tile.panel_bytes;
  }
  Vec sums[Rows][kVectors];
  FUSELET_UNROLL
  for (size_t i = 0; i < Rows * kVectors; ++i) sums[i / kVectors][i % kVectors] = zero();

  const ActivationBlock* a = tile.a;
  const std::byte* ahead = tile.ahead;
  for (size_t b = 0; b < tile.blocks; ++b, a += tile.a_stride, ahead += tile.ahead_step) {
    for (size_t offset = 0; offset < tile.ahead_step; offset += 64)
      __builtin_prefetch(ahead + offset);
    const std::byte* block = tile.panels + Layout.block_offset(b);
    const std::byte* header = tile.panels + Layout.header_offset(b);
    const auto reader = [&](size_t v) FUSELET_LAMBDA {
      return BlockReader<kBits>{block + starts[v / kPanelVectors], v % kPanelVectors};
    };
    FUSELET_UNROLL
    for (size_t part = 0; part < kParts; ++part) {
      ByteSum<kBits> dots[Rows][kVectors];
      FUSELET_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        Ints start = hn::Set(kInts, part < kParts - 1 ? a[r].negated_half_sum : a[r].negated_sum);
        if (part == 1) start = start - hn::Set(kInts, a[r].negated_half_sum);
        start = Layout.offsets || kSigned ? hn::Zero(kInts) : hn::ShiftLeft<kBits - 1>(start);
        FUSELET_UNROLL
        for (size_t v = 0; v < kVectors; ++v) dots[r][v].sum = start;
      }
      FUSELET_UNROLL
      for (size_t i = 0; i < kBlockLines / kParts; ++i) {
        // Lines that share their bytes come one after the other.
        const size_t line = kParts == 2 ? part * 4 + i : kBits == 8 ? i : i / 2 + i % 2 * 4;
        Ints codes[kVectors];
        FUSELET_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          codes[v] = reader(v).codes(line);
          if constexpr (kSigned) codes[v] = hn::Xor(codes[v], each_byte(0x80));
        }
        FUSELET_UNROLL
        for (size_t r = 0; r < Rows; ++r) {
          const Ints activations = splat_word(a[r].codes + 4 * line);
          FUSELET_UNROLL
          for (size_t v = 0; v < kVectors; ++v) dots[r][v].add(codes[v], activations, i);
        }
      }
      FUSELET_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const std::byte* factors = header + starts[v / kPanelVectors];
        const Vec scale = reader(v).factor(layout.scales, part, factors);
        const Vec offset =
            Layout.offsets ? reader(v).factor(layout.scales, 1, factors + 2 * kPanel) : zero();
        FUSELET_UNROLL
        for (size_t r = 0; r < Rows; ++r) {
          Vec& sum = sums[r][v];
          sum = hn::MulAdd(hn::ConvertTo(kFloats, dots[r][v].sum), scale * splat(a[r].scale), sum);
          if constexpr (Layout.offsets) sum = hn::MulAdd(offset, splat(a[r].sum), sum);
        }
      }
    }
  }

  FUSELET_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    if (v / kPanelVectors >= tile.panel_count) break;
    FUSELET_UNROLL
    for (size_t r = 0; r < Rows; ++r) store(sums[r][v], tile.c + r * tile.c_stride + v * kLanes);
  }
}

template <BlockLayout Layout, size_t Rows = kRows>
HWY_INLINE void multiply_rows(const IntegerTile& tile, size_t rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_rows<Layout, Rows - 1>(tile, rows);
  }
  multiply_tile<Layout, Rows>(tile);
}

/// Calls `body.operator()<Layout>()`.
template <Format Type = Format::q4_0, class Body>
HWY_INLINE void with_layout(Format format, const Body& body) {
  if constexpr (Type < Format::q8) {
    if (format != Type) return with_layout<Format{uint8_t(Type) + 1}>(format, body);
  }
  body.template operator()<layout_of(Type)>();
}

// As with floats, the tiles that pass over some panels prefetch the next ones, each a share.
void multiply_integers(Format format, const Product& product) {
  const size_t row_tiles = parts_of(product.rows, kRows);
  const size_t panels = panels_for(product.rows / row_tiles);
  IntegerTile tile{.scales = layout_of(format).scales,
                   .a_stride = product.rows,
                   .blocks = parts_of(product.depth, kBlock),
                   .panel_bytes = product.panel_bytes,
                   .c_stride = product.c_stride};
  tile.ahead_step = parts_of(panels * product.panel_bytes, tile.blocks * row_tiles);
  for (size_t first = 0; first < product.panel_count; first += panels) {
    tile.panels = product.panels + first * product.panel_bytes;
    tile.panel_count = smaller(panels, product.panel_count - first);
    tile.ahead = first + panels < product.panel_count ? tile.panels + panels * product.panel_bytes
                                                      : product.next_panels;
    if (row_tiles == 1 && panels == 1) tile.ahead = tile.panels + product.prefetch_bytes;
    for_even_parts(product.rows, kRows, [&](size_t first_row, size_t rows) {
      tile.a = product.blocks + first_row;
      tile.c = product.c + first_row * product.c_stride + first * kPanel;
      prefetch_epilogue(product, first_row, rows, first, tile.panel_count);
      with_layout(format, [&]<BlockLayout Layout>() {
        // The two kinds of 16-bit scale share their kernels.
        constexpr Scales kScales = Layout.scales == Scales::bf16 ? Scales::f16 : Layout.scales;
        multiply_rows<BlockLayout{Layout.bits, kScales, Layout.offsets, Layout.halves}>(tile, rows);
      });
      tile.ahead += tile.blocks * tile.ahead_step;
    });
  }
}

void unpack_integers(Format format, const std::byte* panel, size_t lane, size_t depth, float* y) {
  with_layout(format, [&]<BlockLayout Layout>() {
    constexpr int kZero = Layout.offsets ? 0 : 1 << (Layout.bits - 1);
    for (size_t b = 0; b * kBlock < depth; ++b) {
      const BlockReader<Layout.bits> reader{panel + Layout.block_offset(b), lane / kLanes};
      const std::byte* header = panel + Layout.header_offset(b);
      float factors[2][kLanes];
      for (size_t f = 0; f < Layout.factors(); ++f) {
        store(reader.factor(Layout.scales, f, header + (Layout.offsets ? f * 2 * kPanel : 0)),
              factors[f]);
      }
      uint8_t codes[kBlockLines][kLanes][4];
      for (size_t line = 0; line < kBlockLines; ++line)
        store_words(reader.codes(line), codes[line]);
      const size_t own = lane % kLanes;
      for (size_t k = 0; k < smaller(kBlock, depth - b * kBlock); ++k) {
        const float scale = factors[Layout.halves ? k / (kBlock / 2) : 0][own];
        const int code = codes[k / 4][own][k % 4] - kZero;
        y[b * kBlock + k] = scale * float(code) + (Layout.offsets ? factors[1][own] : 0);
      }
    }
  });
}

/// Tries several scales that put the largest weight near the lowest code, and keeps the one that
/// leaves the least squared error once it is refitted to its codes.
void round_weights(const float* columns, const float* importance, size_t bits, LooseBlock& block) {
  const auto zero_point = float(1U << (bits - 1));
  // Rounding a scale to bf16 moves 8-bit codes, so there only scales that bf16 holds are tried.
  const bool fine = bits == 8;
  for (size_t first = 0; first < kPanel; first += kLanes) {
    const auto weight = [&](size_t k) FUSELET_LAMBDA { return load(columns + k * kPanel + first); };
    const auto code = [&](Vec scaled) FUSELET_LAMBDA {
      return hn::Min(hn::Max(hn::Round(scaled), splat(-zero_point)), splat(zero_point - 1));
    };
    Vec largest = zero();
    Vec poison = zero();
    for (size_t k = 0; k < kBlock; ++k) {
      largest = hn::IfThenElse(hn::Abs(weight(k)) > hn::Abs(largest), weight(k), largest);
      poison = hn::MulAdd(weight(k), zero(), poison);
    }
    // Relative to the largest, so that no square overflows.
    Vec relative[kBlock];
    const Vec unit = reciprocal_or_zero(largest);
    for (size_t k = 0; k < kBlock; ++k) relative[k] = weight(k) * unit;
    Vec best_scale = zero();
    Vec least_error = splat(kInfinity);
    for (const float stretch : {-1.5F, -1.0F, -0.5F, 0.0F, 0.45F, 0.9F}) {
      Vec steps = splat(-zero_point - stretch);
      if (fine) {
        BF16 scale[kLanes];
        store(largest / splat(-zero_point + 1.5F - 2 * stretch), scale);
        steps = largest * reciprocal_or_zero(load(scale));
      }
      Vec cross = zero();
      Vec squares = zero();
      Vec misses = zero();
      for (size_t k = 0; k < kBlock; ++k) {
        const Vec rounded = code(relative[k] * steps);
        const Vec miss = hn::MulSub(relative[k], steps, rounded);
        const Vec weighted = rounded * splat(importance[k]);
        cross = hn::MulAdd(miss, weighted, cross);
        squares = hn::MulAdd(rounded, weighted, squares);
        misses = hn::MulAdd(miss, miss * splat(importance[k]), misses);
      }
      const Vec refit = fine ? zero() : cross * reciprocal_or_zero(squares);
      const Vec error = hn::NegMulAdd(refit, cross, misses) / (steps * steps);
      best_scale = hn::IfThenElse(error < least_error, (splat(1) + refit) / steps, best_scale);
      least_error = hn::Min(error, least_error);
    }
    auto* stored = reinterpret_cast<BF16*>(block.factors[0] + first);
    store(hn::MulAdd(best_scale, largest, poison), stored);
    const Vec inverse = reciprocal_or_zero(load(stored));
    for (size_t line = 0; line < kBlockLines; ++line) {
      Ints word = hn::Zero(kInts);
      for (size_t k = 0; k < 4; ++k) {
        const Ints rounded =
            hn::NearestInt(code(weight(4 * line + k) * inverse) + splat(zero_point));
        word = hn::Or(word, hn::ShiftLeftSame(rounded, int(8 * k)));
      }
      store_words(word, block.lines[line] + first);
    }
  }
}

double peak_integers(size_t rounds) {
  constexpr size_t kSums = kTileSums / 2;
  const Ints codes = each_byte(rounds % 16);
  Ints totals[kSums];
  FUSELET_UNROLL
  for (size_t i = 0; i < kSums; ++i) totals[i] = hn::Set(kInts, int32_t(i));
  for (size_t round = 0; round < rounds; ++round) {
    FUSELET_UNROLL
    for (Ints& total : totals) {
      ByteSum<4> dot{hn::Zero(kInts)};
      Ints activations = total;
      FUSELET_UNROLL
      for (size_t line = 0; line < kBlockLines; ++line) {
        hide_from_compiler(activations);
        dot.add(codes, activations, line);
      }
      total = dot.sum;
    }
  }
  return 2.0 * double(rounds * kSums * kLanes * kBlock);
}

}  // namespace

constinit const IntegerKernels kIntegerKernels{multiply_integers, unpack_integers, round_weights,
                                               peak_integers};

}  // namespace fuselet::ops::FUSELET_ISA
