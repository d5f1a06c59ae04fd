// Products of int8 activations with quantised panels. Codes are unpacked in registers, each block
// is summed exactly in integers, and the blocks are scaled and added in order.
#include "ops/kernels/dot.h"
#include "ops/kernels/rounding.h"
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

constexpr size_t kRows = HWY_TARGET == HWY_AVX3 ? 6 : HWY_TARGET == HWY_EMU128 ? 1 : 4;

/// A few rows are bound by memory, which is fastest as one stream, prefetched far ahead.
constexpr size_t panels_for(size_t rows) { return kLanes == kPanel && rows > 2 ? 2 : 1; }

constexpr bool is_signed(const BlockLayout& layout) {
  return layout.bits == 8 && !kTakesUnsignedBytes;
}

HWY_INLINE Ints each_byte(uint8_t bits) { return hn::Set(kInts, int32_t(bits * 0x01010101U)); }

/// Reads one vector of outputs from a block of a panel.
template <BlockLayout Layout>
struct BlockReader {
  static constexpr size_t kBits = Layout.bits;
  const std::byte* block;
  const std::byte* header;
  size_t vector;
  /// The two kinds of 16-bit scale share their kernels.
  bool bf16;

  HWY_INLINE BlockReader(const std::byte* panel, size_t index, size_t vector, bool bf16)
      : block(panel + Layout.block_offset(index)),
        header(panel + Layout.header_offset(index)),
        vector(vector),
        bf16(bf16) {}

  HWY_INLINE Ints stored(size_t line) const {
    return load_words(block + line * kLineBytes + vector * kLanes * 4);
  }

  HWY_INLINE Ints codes(size_t line) const {
    if constexpr (kBits == 8) return stored(line);
    Ints result = hn::And(hn::ShiftRightSame(stored(line % 4), int(line / 4 * 4)), each_byte(15));
    FUSELET_UNROLL
    for (size_t bit = 4; bit < kBits; ++bit) {
      const Ints moved = line < bit ? hn::ShiftLeftSame(stored(bit), int(bit - line))
                                    : hn::ShiftRightSame(stored(bit), int(line - bit));
      result = hn::OrAnd(result, moved, each_byte(1U << bit));
    }
    return result;
  }

  /// As ByteSum takes them.
  HWY_INLINE Ints operand(size_t line) const {
    return is_signed(Layout) ? hn::Xor(codes(line), each_byte(0x80)) : codes(line);
  }

  /// The scale, or with `index` 1 the second scale or the offset.
  HWY_INLINE Vec factor(size_t index) const {
    const std::byte* factors = block + kBits * kLineBytes;
    const size_t first = index * kPanel + vector * kLanes;
    if constexpr (Layout.scales != Scales::nested) {
      return bf16 ? load(reinterpret_cast<const BF16*>(factors) + first)
                  : load(reinterpret_cast<const F16*>(factors) + first);
    }
    const auto narrow =
        hn::LoadU(hn::Rebind<int8_t, Floats>(), reinterpret_cast<const int8_t*>(factors) + first);
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, narrow)) *
           load(reinterpret_cast<const F16*>(header) + (Layout.offsets ? first : vector * kLanes));
  }
};

/// A block as BlockReader gives it. Many rows share the work of unpacking through these.
struct UnpackedBlock {
  int32_t operands[kBlockLines][kPanel];
  float factors[2][kPanel];
};
/// So many of each panel stay in L1.
constexpr size_t kUnpackedBlocks = 16;
/// So many tiles are also all full, or a row short.
constexpr size_t kTilesWorthUnpacking = kRows;

struct UnpackedReader {
  const UnpackedBlock& block;
  size_t first;

  HWY_INLINE UnpackedReader(const std::byte* panel, size_t index, size_t vector, bool /*bf16*/)
      : block(reinterpret_cast<const UnpackedBlock*>(panel)[index]), first(vector * kLanes) {}
  HWY_INLINE Ints operand(size_t line) const { return load_words(block.operands[line] + first); }
  HWY_INLINE Vec factor(size_t index) const { return load(block.factors[index] + first); }
};

struct IntegerTile {
  bool bf16;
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
  /// Goes on from the sums in c.
  bool resumes;
  /// With each block, the tile prefetches `ahead_step` bytes from here.
  const std::byte* ahead;
  size_t ahead_step;
};

template <BlockLayout Layout, class Reader, size_t Rows>
HWY_NOINLINE void multiply_tile(const IntegerTile& tile) {
  constexpr size_t kBits = Layout.bits;
  constexpr size_t kPanels = panels_for(Rows);
  constexpr size_t kVectors = kPanels * kPanelVectors;
  constexpr size_t kParts = Layout.halves ? 2 : 1;
  size_t starts[kPanels];
  FUSELET_UNROLL
  for (size_t p = 0; p < kPanels; ++p) {
    starts[p] = smaller(p, tile.panel_count - 1) * tile.panel_bytes;
  }
  Vec sums[Rows][kVectors];
  FUSELET_UNROLL
  for (size_t i = 0; i < Rows * kVectors; ++i) {
    const size_t r = i / kVectors;
    const size_t v = i % kVectors;
    const bool resumes = tile.resumes && v / kPanelVectors < tile.panel_count;
    sums[r][v] = resumes ? load(tile.c + r * tile.c_stride + v * kLanes) : zero();
  }

  const ActivationBlock* a = tile.a;
  const std::byte* ahead = tile.ahead;
  for (size_t b = 0; b < tile.blocks; ++b, a += tile.a_stride, ahead += tile.ahead_step) {
    for (size_t offset = 0; offset < tile.ahead_step; offset += 64)
      __builtin_prefetch(ahead + offset);
    const auto reader = [&](size_t v) FUSELET_LAMBDA {
      return Reader(tile.panels + starts[v / kPanelVectors], b, v % kPanelVectors, tile.bf16);
    };
    FUSELET_UNROLL
    for (size_t part = 0; part < kParts; ++part) {
      ByteSum<kBits> dots[Rows][kVectors];
      FUSELET_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        Ints start = hn::Set(kInts, part < kParts - 1 ? a[r].negated_half_sum : a[r].negated_sum);
        if (part == 1) start = start - hn::Set(kInts, a[r].negated_half_sum);
        start =
            Layout.offsets || is_signed(Layout) ? hn::Zero(kInts) : hn::ShiftLeft<kBits - 1>(start);
        FUSELET_UNROLL
        for (size_t v = 0; v < kVectors; ++v) dots[r][v].sum = start;
      }
      FUSELET_UNROLL
      for (size_t i = 0; i < kBlockLines / kParts; ++i) {
        // Lines that share their bytes come one after the other.
        const size_t line = kParts == 2 ? part * 4 + i : kBits == 8 ? i : i / 2 + i % 2 * 4;
        Ints codes[kVectors];
        FUSELET_UNROLL
        for (size_t v = 0; v < kVectors; ++v) codes[v] = reader(v).operand(line);
        FUSELET_UNROLL
        for (size_t r = 0; r < Rows; ++r) {
          const Ints activations = splat_word(a[r].codes + 4 * line);
          FUSELET_UNROLL
          for (size_t v = 0; v < kVectors; ++v) dots[r][v].add(codes[v], activations, i);
        }
      }
      FUSELET_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Vec scale = reader(v).factor(part);
        const Vec offset = Layout.offsets ? reader(v).factor(1) : zero();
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

template <BlockLayout Layout, class Reader, size_t FewestRows, size_t Rows = kRows>
HWY_INLINE void multiply_rows(const IntegerTile& tile, size_t rows) {
  if constexpr (Rows > FewestRows) {
    if (rows < Rows) return multiply_rows<Layout, Reader, FewestRows, Rows - 1>(tile, rows);
  }
  multiply_tile<Layout, Reader, Rows>(tile);
}

/// Of `count` blocks from `first` on, to [panel][kUnpackedBlocks].
template <BlockLayout Layout>
void unpack_blocks(const IntegerTile& tile, size_t first, size_t count, UnpackedBlock* to) {
  for (size_t panel = 0; panel < tile.panel_count; ++panel, to += kUnpackedBlocks) {
    const std::byte* from = tile.panels + panel * tile.panel_bytes;
    for (size_t i = 0; i < count * kPanelVectors; ++i) {
      const BlockReader<Layout> reader(from, first + i / kPanelVectors, i % kPanelVectors,
                                       tile.bf16);
      UnpackedBlock& block = to[i / kPanelVectors];
      FUSELET_UNROLL
      for (size_t line = 0; line < kBlockLines; ++line) {
        store_words(reader.operand(line), block.operands[line] + reader.vector * kLanes);
      }
      for (size_t f = 0; f < Layout.factors(); ++f) {
        store(reader.factor(f), block.factors[f] + reader.vector * kLanes);
      }
    }
  }
}

// As with floats, the tiles that pass over some panels prefetch the next ones, each a share.
template <BlockLayout Layout>
void multiply_as(const Product& product, bool bf16) {
  const size_t row_tiles = parts_of(product.rows, kRows);
  const size_t panels = panels_for(product.rows / row_tiles);
  const size_t blocks = parts_of(product.depth, kBlock);
  // Simpler layouts unpack for less than a load costs, and so do all under AVX-512's larger tile.
  constexpr bool kHasWorkToShare =
      kLanes < kPanel && (Layout.bits % 4 != 0 || Layout.scales == Scales::nested);
  const bool unpacks = kHasWorkToShare && row_tiles >= kTilesWorthUnpacking;
  HWY_ALIGN UnpackedBlock unpacked[panels_for(kRows) * kUnpackedBlocks];
  for (size_t first = 0; first < product.panel_count; first += panels) {
    const IntegerTile stored{
        .bf16 = bf16,
        .a_stride = product.rows,
        .panels = product.panels + first * product.panel_bytes,
        .panel_bytes = product.panel_bytes,
        .panel_count = smaller(panels, product.panel_count - first),
        .c_stride = product.c_stride,
        .ahead_step = parts_of(panels * product.panel_bytes, blocks * row_tiles)};
    IntegerTile tile = stored;
    tile.ahead = first + panels < product.panel_count ? tile.panels + panels * product.panel_bytes
                                                      : product.next_panels;
    if (row_tiles == 1 && panels == 1) tile.ahead = tile.panels + product.prefetch_bytes;
    for_even_parts(blocks, unpacks ? kUnpackedBlocks : blocks, [&](size_t block, size_t count) {
      tile.blocks = count;
      tile.resumes = block > 0;
      if (unpacks) {
        unpack_blocks<Layout>(stored, block, count, unpacked);
        tile.panels = reinterpret_cast<const std::byte*>(unpacked);
        tile.panel_bytes = kUnpackedBlocks * sizeof(UnpackedBlock);
      }
      for_even_parts(product.rows, kRows, [&](size_t first_row, size_t rows) {
        tile.a = product.blocks + block * product.rows + first_row;
        tile.c = product.c + first_row * product.c_stride + first * kPanel;
        if (block + count == blocks)
          prefetch_epilogue(product, first_row, rows, first, tile.panel_count);
        if constexpr (kHasWorkToShare) {
          if (unpacks) multiply_rows<Layout, UnpackedReader, larger(kRows - 1, 1)>(tile, rows);
        }
        if (!unpacks) multiply_rows<Layout, BlockReader<Layout>, 1>(tile, rows);
        tile.ahead += count * tile.ahead_step;
      });
    });
  }
}

/// Calls `body.operator()<Layout>(bf16)`, where the layout has f16 scales in place of bf16.
template <Format Type = Format::q4_0, class Body>
HWY_INLINE void with_layout(Format format, const Body& body) {
  if constexpr (Type < Format::q8) {
    if (format != Type) return with_layout<Format{uint8_t(Type) + 1}>(format, body);
  }
  constexpr BlockLayout kLayout = layout_of(Type);
  constexpr bool kBf16 = kLayout.scales == Scales::bf16;
  body.template operator()<kBf16 ? BlockLayout{kLayout.bits, Scales::f16} : kLayout>(kBf16);
}

void multiply_integers(Format format, const Product& product) {
  with_layout(format, [&]<BlockLayout Layout>(bool bf16) { multiply_as<Layout>(product, bf16); });
}

void unpack_integers(Format format, const std::byte* panel, size_t lane, size_t depth, float* y) {
  with_layout(format, [&]<BlockLayout Layout>(bool bf16) {
    constexpr int kZero = Layout.offsets ? 0 : 1 << (Layout.bits - 1);
    const size_t own = lane % kLanes;
    for (size_t first = 0; first < depth; first += kBlock) {
      const BlockReader<Layout> reader(panel, first / kBlock, lane / kLanes, bf16);
      float factors[2][kLanes];
      for (size_t f = 0; f < Layout.factors(); ++f) store(reader.factor(f), factors[f]);
      uint8_t codes[kBlock];
      FUSELET_UNROLL
      for (size_t line = 0; line < kBlockLines; ++line) {
        uint32_t words[kLanes];
        store_words(reader.codes(line), words);
        std::memcpy(codes + 4 * line, words + own, 4);
      }
      for_vectors(0, smaller(kBlock, depth - first), [&](size_t k, auto step) FUSELET_LAMBDA {
        const Ints code = hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint8_t, Floats>(), codes + k));
        const Vec scaled = hn::ConvertTo(kFloats, code - hn::Set(kInts, kZero)) *
                           splat(factors[Layout.halves ? k / (kBlock / 2) : 0][own]);
        step.store(scaled + splat(Layout.offsets ? factors[1][own] : 0), y + first + k);
      });
    }
  });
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
