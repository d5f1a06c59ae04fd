// What comes before and after paired products: see pairing.h.
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

// A packed row keeps these in the padding of its first run.
constexpr size_t kRowUnit = kRun;
constexpr size_t kRowExcess = kRun + 1;
/// Of a plain row: the place that it was swapped from.
constexpr size_t kRowOrigin = kRun + 2;

/// The inputs of a run that may be in pairs. The last two of a group never are.
HWY_INLINE size_t pairable(size_t count) { return larger(count - count % kPairingGroup, 2) - 2; }

/// The sign of the product of input k and the next in a run's excess.
struct PairSigns {
  float of[kRun] = {};
  constexpr PairSigns() {
    for (size_t k = 0; k + kPairingGroup <= kRun; k += kPairingGroup) {
      of[k] = 1;
      of[k + 2] = -1;
    }
  }
};
constexpr PairSigns kPairSigns;

/// Sums over a row or over an output's weights, in each lane.
struct Survey {
  Vec squares = zero();
  Vec excess = zero();
  /// Of the pairs' products.
  Vec pairs = zero();
  Vec pair_squares = zero();

  HWY_INLINE void add(Vec value) { squares = hn::MulAdd(value, value, squares); }
  HWY_INLINE void add_pair(Vec product, Vec sign) {
    const Vec term = product * sign;
    excess = excess + term;
    pairs = hn::MulAdd(term, sign, pairs);
    pair_squares = hn::MulAdd(term, term, pair_squares);
  }

  HWY_INLINE Vec size(size_t count) const { return hn::Sqrt(squares / splat(float(count))); }
  /// The nearest power of two.
  HWY_INLINE Vec unit(size_t count) const {
    return hn::And(size(count) * splat(1.41421356F), splat(kInfinity));
  }
  /// Whether the excess is about as small as by chance, in every term and in all. Two outliers in
  /// one pair, a large mean or a smooth curve would make it dwarf the product.
  HWY_INLINE auto is_tame(size_t count) const {
    const Vec typical = squares / splat(__builtin_sqrtf(float(count)));
    const auto in_range = hn::And(size(count) > splat(0x1p-25F), size(count) < splat(0x1p25F));
    const auto by_chance =
        hn::And(hn::Abs(excess) < typical * splat(4), pair_squares < typical * typical * splat(4));
    return hn::And(hn::And(in_range, by_chance), hn::Abs(pairs) < squares * splat(0.2F));
  }
  /// A product's error follows the sizes, so most values must be above this and count for it.
  HWY_INLINE Vec least_notable(size_t count) const { return size(count) * splat(0.125F); }
};

HWY_INLINE Vec one_if_above(Vec value, Vec least) {
  return hn::IfThenElseZero(hn::Abs(value) > least, splat(1));
}

/// A panel must be one vector wide. It is padded with zeros to an even depth.
template <class Lines>
PanelBalance balance_lines(std::byte* panel, size_t depth) {
  const auto line = [&](size_t k)
                        FUSELET_LAMBDA { return panel + k / Lines::kDepth * Lines::kBytes; };
  const auto weight = [&](size_t k)
                          FUSELET_LAMBDA { return Lines::read(line(k), 0, k % Lines::kDepth); };
  Survey survey;
  Vec bits = zero();
  Vec earlier_runs = zero();  // one long sum would be less exact than the product's
  for (size_t k = 0; k < depth; k += 2) {
    if (k % kRun == 0) {
      earlier_runs = earlier_runs + survey.excess;
      survey.excess = zero();
    }
    const bool in_group = k % kRun < pairable(depth - k / kRun * kRun);
    survey.add(weight(k));
    survey.add(weight(k + 1));
    survey.add_pair(weight(k) * weight(k + 1), splat(in_group ? kPairSigns.of[k % kRun] : 0));
    bits = hn::Or(bits, hn::Or(weight(k), weight(k + 1)));
  }
  survey.excess = survey.excess + earlier_runs;
  const Vec least = survey.least_notable(depth);
  Vec notable = zero();
  for (size_t k = 0; k < depth; k += 2) {
    notable = notable + (one_if_above(weight(k), least) + one_if_above(weight(k + 1), least));
  }

  // Weights are only ever made larger, which is exact even in f16. An empty output gives zeros.
  const auto empty = bits == zero();
  const Vec unit = hn::IfThenZeroElse(empty, survey.unit(depth));
  const auto fits = hn::And(hn::And(survey.is_tame(depth), unit <= splat(1)),
                            notable > splat(0.75F * float(depth)));
  PanelBalance balance{.paired = hn::AllTrue(kFloats, hn::Or(empty, fits))};
  if (!balance.paired) return balance;
  const Vec factor = reciprocal_or_zero(unit);
  for (size_t k = 0; k < depth; k += 2) {
    Lines::write_two({weight(k) * factor, weight(k + 1) * factor}, line(k));
  }
  store(unit, balance.units);
  store(survey.excess * factor * factor, balance.excess);
  return balance;
}

PanelBalance balance_panel(Format format, std::byte* panel, size_t depth) {
  PanelBalance balance{};
  with_lines(format, [&]<class Lines>(Lines) { balance = balance_lines<Lines>(panel, depth); });
  return balance;
}

/// Calls `body(run, its inputs)` over a packed row. Runs are padded with zeros to whole vectors.
template <class Body>
HWY_INLINE void for_runs(float* row, size_t rows, size_t width, const Body& body) {
  for (size_t run = 0; run * kRun < width; ++run) {
    body(row + run * rows * kRunStride, smaller(kRun, width - run * kRun));
  }
}

/// Returns whether the row may be paired. Otherwise it is left as it was.
HWY_INLINE bool balance_row(float* row, size_t rows, size_t width) {
  const auto for_values = [&](const auto& body) FUSELET_LAMBDA {
    for_runs(row, rows, width, [&](float* run, size_t count) FUSELET_LAMBDA {
      for (size_t i = 0; i < count; i += kLanes) body(run + i);
    });
  };
  Survey survey;
  for_runs(row, rows, width, [&](const float* run, size_t count) FUSELET_LAMBDA {
    for (size_t i = 0; i < count; i += kLanes) survey.add(load(run + i));
    for_vectors(0, pairable(count), [&](size_t i, auto step) FUSELET_LAMBDA {
      survey.add_pair(step.load(run + i) * step.load(run + i + 1), load(kPairSigns.of + i));
    });
  });
  const auto total = [](Vec v) FUSELET_LAMBDA { return hn::SumOfLanes(kFloats, v); };
  survey = {total(survey.squares), total(survey.excess), total(survey.pairs),
            total(survey.pair_squares)};
  const Vec least = survey.least_notable(width);
  Vec notable = zero();
  for_values([&](const float* x)
                 FUSELET_LAMBDA { notable = notable + one_if_above(load(x), least); });
  if (hn::AllFalse(kFloats, survey.is_tame(width)) || 2 * sum_lanes(notable) < float(width))
    return false;

  const Vec factor = splat(1) / survey.unit(width);
  for_values([&](float* x) FUSELET_LAMBDA { store(load(x) * factor, x); });
  row[kRowUnit] = hn::GetLane(survey.unit(width));
  row[kRowExcess] = hn::GetLane(survey.excess * factor * factor);
  return true;
}

HWY_INLINE void swap_floats(float* a, float* b, size_t count) {
  for (size_t i = 0; a != b && i < count; i += kLanes) {
    const Vec kept = load(a + i);
    store(load(b + i), a + i);
    store(kept, b + i);
  }
}

size_t balance_rows(float* packed, size_t rows, size_t width) {
  size_t paired = 0;
  for (size_t end = rows; kCanPair && paired < end;) {
    float* row = packed + paired * kRunStride;
    if (balance_row(row, rows, width)) {
      ++paired;
      continue;
    }
    const size_t distance = (--end - paired) * kRunStride;
    for_runs(row, rows, width, [&](float* run, size_t count) FUSELET_LAMBDA {
      swap_floats(run, run + distance, count);
    });
    row[distance + kRowOrigin] = float(paired);
  }
  return paired;
}

void restore(const Product& product) {
  const size_t columns = product.panel_count * kPanel;
  const size_t paired_rows = product.paired_rows;
  const size_t rows = product.rows;
  const size_t stride = product.c_stride;
  for (size_t column = 0; column < columns; column += kLanes) {
    const PanelBalance* balance = balance_of(product, column / kPanel);
    const Vec unit = balance != nullptr ? load(balance->units + column % kPanel) : splat(1);
    const Vec excess = balance != nullptr ? load(balance->excess + column % kPanel) : zero();
    const float* a = product.a;
    float* c = product.c + column;
    for (size_t row = 0; row < paired_rows; ++row, a += kRunStride, c += stride) {
      const Vec sum = balance != nullptr ? load(c) - (excess + splat(a[kRowExcess])) : load(c);
      store(sum * unit * splat(a[kRowUnit]), c);
    }
    for (size_t row = paired_rows; row < rows; ++row, c += stride) store(load(c) * unit, c);
  }
  for (size_t row = paired_rows; kCanPair && row < rows; ++row) {
    const auto origin = size_t(product.a[row * kRunStride + kRowOrigin]);
    swap_floats(product.c + row * stride, product.c + origin * stride, columns);
  }
}

}  // namespace

constinit const PairingKernels kPairingKernels{kCanPair ? balance_panel : nullptr, balance_rows,
                                               restore};

}  // namespace fuselet::ops::FUSELET_ISA
