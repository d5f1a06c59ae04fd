// What comes before and after paired products: see pairing.h.
#include "ops/kernels/moments.h"
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

// A packed row keeps these in the padding of its first run.
constexpr size_t kRowUnit = kRun;
constexpr size_t kRowExcess = kRun + 1;

HWY_INLINE Vec power_of_two_below(Vec v) { return hn::And(v, splat(kInfinity)); }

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

/// Weights are only ever made larger, which is exact even in f16. A panel must be one vector wide.
template <class Lines>
PanelBalance balance_lines(std::byte* panel, size_t depth) {
  constexpr float kIgnored = 1.0F / 64;
  constexpr float kHeeded = 1.0F / 8;
  const auto line = [&](size_t k)
                        FUSELET_LAMBDA { return panel + k / Lines::kDepth * Lines::kBytes; };
  const auto weight = [&](size_t k)
                          FUSELET_LAMBDA { return Lines::read(line(k), 0, k % Lines::kDepth); };
  // Panels are padded with zeros to an even depth.
  Vec squares = zero();
  Vec largest = zero();
  for (size_t k = 0; k < depth; k += 2) {
    squares = squares + hn::MulAdd(weight(k), weight(k), weight(k + 1) * weight(k + 1));
    largest = hn::Max(largest, hn::Max(hn::Abs(weight(k)), hn::Abs(weight(k + 1))));
  }
  const Vec size = hn::Sqrt(squares * splat(2 / float(depth)));
  const auto in_range = hn::And(size > splat(0x1p-40F), size < splat(2));
  const auto empty = hn::And(largest == zero(), size == zero());
  const Vec unit = hn::IfThenElse(in_range, power_of_two_below(size), splat(1));

  const Vec factor = splat(1) / unit;
  Vec ignored = zero();
  Vec excess = zero();
  bool all_heeded = true;
  for (size_t k = 0; k < depth; k += 2) {
    const Vec pair[] = {weight(k) * factor, weight(k + 1) * factor};
    Lines::write_two(pair, line(k));
    const bool in_group = k % kRun < pairable(depth - k / kRun * kRun);
    excess = hn::MulAdd(pair[0] * pair[1], splat(in_group ? kPairSigns.of[k % kRun] : 0), excess);
    FUSELET_UNROLL
    for (size_t i = 0; i < 2; ++i) {
      ignored = ignored + hn::IfThenElseZero(hn::Abs(pair[i]) < splat(kIgnored), splat(1));
      all_heeded &= k + i == depth || !hn::AllFalse(kFloats, hn::Abs(pair[i]) > splat(kHeeded));
    }
  }
  const auto spread = hn::And(in_range, ignored < splat(float(depth) / 8));
  PanelBalance balance{.dense = all_heeded && hn::AllTrue(kFloats, hn::Or(empty, spread))};
  store(hn::IfThenZeroElse(empty, unit), balance.units);
  store(excess, balance.excess);
  return balance;
}

PanelBalance balance_panel(Format format, std::byte* panel, size_t depth) {
  PanelBalance balance{};
  with_lines(format, [&]<class Lines>(Lines) { balance = balance_lines<Lines>(panel, depth); });
  return balance;
}

void balance_rows(float* packed, size_t rows, size_t width) {
  for (float* row = packed; row < packed + rows * kRunStride; row += kRunStride) {
    const auto for_runs = [&](const auto& body) FUSELET_LAMBDA {
      for (size_t run = 0; run * kRun < width; ++run) {
        body(row + run * rows * kRunStride, smaller(kRun, width - run * kRun));
      }
    };
    double squares = 0;
    for_runs([&](const float* run, size_t count)
                 FUSELET_LAMBDA { squares += moments_of(run, count, false, 0).squares; });
    // A row that is not finite keeps its size, and a row of zeros gives exact zeros.
    const double size = __builtin_sqrt(squares * 2 / double(width));
    const float bounded = size < 0x1p-126 ? 0x1p-126F : size > 0x1p126 ? 0x1p126F : float(size);
    const Vec unit = size < kInfinity ? power_of_two_below(splat(bounded)) : splat(1);
    const Vec factor = splat(1) / unit;
    Vec excess = zero();
    for_runs([&](float* run, size_t count) FUSELET_LAMBDA {
      for_vectors(0, pairable(count), [&](size_t i, auto step) FUSELET_LAMBDA {
        const Vec pairs = (step.load(run + i) * factor) * (step.load(run + i + 1) * factor);
        excess = hn::MulAdd(pairs, load(kPairSigns.of + i), excess);
      });
      for (size_t i = 0; i < count; i += kLanes) store(load(run + i) * factor, run + i);
    });
    row[kRowUnit] = squares == 0 ? 0 : hn::GetLane(unit);
    row[kRowExcess] = sum_lanes(excess);
  }
}

void restore(const Product& product) {
  for (size_t column = 0; column < product.panel_count * kPanel; column += kLanes) {
    const bool paired = is_paired(product, column / kPanel);
    Vec unit = splat(1);
    Vec excess = zero();
    if (product.balances != nullptr) {
      const PanelBalance& balance = product.balances[column / kPanel];
      unit = load(balance.units + column % kPanel);
      excess = load(balance.excess + column % kPanel);
    }
    const float* a = product.a;
    float* c = product.c + column;
    for (size_t left = product.rows, stride = product.c_stride; left-- > 0; c += stride) {
      const Vec sum = paired ? load(c) - (excess + splat(a[kRowExcess])) : load(c);
      store(sum * unit * splat(a[kRowUnit]), c);
      a += kRunStride;
    }
  }
}

}  // namespace

constinit const PairingKernels kPairingKernels{kCanPair ? balance_panel : nullptr, balance_rows,
                                               restore};

}  // namespace fuselet::ops::FUSELET_ISA
