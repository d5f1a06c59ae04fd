#include "models/text/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "fuselet/ops/rowwise.h"
#include "models/text/logits.h"
#include "ops/support.h"

namespace fuselet::text {
namespace {

constexpr size_t kBlock = 128;
/// Below this the likeliest token is all but certain, and logits over it could overflow.
constexpr double kLeastTemperature = 1e-6;

std::span<const float> block_of(std::span<const float> values, size_t block, size_t size = kBlock) {
  return values.subspan(block * size, std::min(size, values.size() - block * size));
}

/// Reorders `values`.
float nth_greatest(std::vector<float>& values, size_t n) {
  if (n > values.size()) return -INFINITY;
  std::ranges::nth_element(values, values.begin() + ptrdiff_t(n - 1), std::greater());
  return values[n - 1];
}

/// The standard's distributions differ between libraries; its engines do not.
double uniform(std::mt19937_64& random) { return double(random() >> 11) * 0x1p-53; }

/// The weight above `floor` that `target` falls in when they lie end to end. It is left as the
/// distance into that weight.
size_t locate(std::span<const float> weights, float floor, double& target) {
  size_t last = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] <= floor) continue;
    if (target < weights[i]) return i;
    target -= weights[i];
    last = i;
  }
  target = INFINITY;  // rounding carried it past the end
  return last;
}

}  // namespace

int32_t Sampler::pick(std::span<float> logits, std::span<const int32_t> history,
                      const Sampling& sampling, uint64_t seed) {
  if (sampling.repetition_penalty != 1) {
    penalise(logits, history, float(sampling.repetition_penalty));
  }
  if (sampling.temperature < kLeastTemperature) return int32_t(argmax(logits));
  // The odd factor keeps the places of neighbouring seeds apart.
  seed = seed * 0x9E3779B97F4A7C15 + history.size();
  if (sampling.top_k == 0 || sampling.top_k >= logits.size()) {
    return int32_t(draw(logits, sampling, seed));
  }
  keep_top(logits, sampling.top_k);
  return kept_ids_[draw(kept_, sampling, seed)];
}

void Sampler::penalise(std::span<float> logits, std::span<const int32_t> history, float penalty) {
  // All are read before any is written, so that a token which came twice is penalised once.
  scratch_.clear();
  for (const int32_t id : history) scratch_.push_back(logits[id]);
  for (size_t i = 0; i < history.size(); ++i) {
    logits[history[i]] = scratch_[i] < 0 ? scratch_[i] * penalty : scratch_[i] / penalty;
  }
}

void Sampler::keep_top(std::span<const float> logits, size_t count) {
  // At least `count` logits reach the count-th greatest of the blocks' maxima. With twice as many
  // blocks, few others do.
  const size_t size = std::clamp(std::bit_floor(logits.size() / (2 * count)), size_t{1}, kBlock);
  blocks_.resize(ceil_div(logits.size(), size));
  for (size_t i = 0; i < blocks_.size(); ++i) blocks_[i] = maximum(block_of(logits, i, size));
  const float bound = nth_greatest(scratch_ = blocks_, count);
  size_t found = 0;
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (blocks_[block] < bound) continue;
    if (kept_ids_.size() < found + size) kept_ids_.resize(2 * (found + size));
    for (const float& logit : block_of(logits, block, size)) {
      kept_ids_[found] = int32_t(&logit - logits.data());
      found += logit >= bound ? 1 : 0;  // a branch here would be mispredicted
    }
  }
  kept_ids_.resize(found);
  const auto gather = [&]() -> std::vector<float>& {
    kept_.clear();
    for (const int32_t id : kept_ids_) kept_.push_back(logits[id]);
    return kept_;
  };
  const float least = nth_greatest(gather(), count);
  std::erase_if(kept_ids_, [&](int32_t id) { return logits[id] < least; });
  gather();
}

double Sampler::weigh(std::span<const float> weights, float floor) {
  blocks_.resize(ceil_div(weights.size(), kBlock));
  double total = 0;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    total += blocks_[i] = sum_above(block_of(weights, i), floor);
  }
  return total;
}

size_t Sampler::draw(std::span<float> logits, const Sampling& sampling, uint64_t seed) {
  const size_t likeliest = argmax(logits);
  const ops::Matrix row(logits.data(), 1, logits.size());
  ops::apply(context_, row, {ops::Function::scale, float(1 / sampling.temperature)}, row);
  ops::softmax(context_, row, row);
  const std::span<const float> weights = logits;
  require_finite(1 / weights[likeliest]);

  // A token belongs to the top p if the likelier ones weigh less than p. If the one that is drawn
  // does not, neither does any that is less likely, so the next draw is among the likelier ones.
  float floor = std::nextafter(weights[likeliest] * float(sampling.min_p), 0.0F);
  std::mt19937_64 random(seed);
  for (double total = weigh(weights, floor);;) {
    double target = uniform(random) * total;
    const size_t block = locate(blocks_, 0, target);
    const size_t drawn = block * kBlock + locate(block_of(weights, block), floor, target);
    if (sampling.top_p >= 1) return drawn;
    floor = weights[drawn];
    total = weigh(weights, floor);
    if (total < sampling.top_p || total == 0) return drawn;
  }
}

}  // namespace fuselet::text
