#include "models/text/logits.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "ops/support.h"

namespace fuselet::text {
namespace {

/// Every CPU that we run on has these, and they keep pace with the cache that logits lie in.
using Four = float __attribute__((vector_size(16)));

template <class T>
T read_as(const float* values) {
  T loaded;
  std::memcpy(&loaded, values, sizeof(T));
  return loaded;
}

/// Joins `term(index, like)` for all indices below `count`. `like` is a float or a Four, and tells
/// `term` how many to take.
template <class Term, class Join>
float reduce(size_t count, float start, const Term& term, const Join& join) {
  Four a = Four{} + start;
  Four b = a;
  Four c = a;
  Four d = a;
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    a = join(a, term(i, a));
    b = join(b, term(i + 4, a));
    c = join(c, term(i + 8, a));
    d = join(d, term(i + 12, a));
  }
  a = join(join(a, b), join(c, d));
  float result = join(join(+a[0], +a[1]), join(+a[2], +a[3]));
  for (; i < count; ++i) result = join(result, term(i, result));
  return result;
}

constexpr size_t kStretch = 1024;

}  // namespace

void require_finite(double value) {
  require(std::isfinite(value), "the model's logits are not finite; its weights may be damaged");
}

float maximum(std::span<const float> values) {
  return reduce(
      values.size(), -INFINITY, [&]<class T>(size_t i, T) { return read_as<T>(&values[i]); },
      [](auto best, auto next) { return next > best ? next : best; });
}

size_t argmax(std::span<const float> logits) {
  float best = -INFINITY;
  size_t best_block = 0;
  for (size_t first = 0; first < logits.size(); first += kStretch) {
    const float max = maximum(logits.subspan(first, std::min(kStretch, logits.size() - first)));
    if (max <= best) continue;
    best = max;
    best_block = first;
  }
  require_finite(best);
  return std::ranges::find(logits.subspan(best_block), best) - logits.begin();
}

float sum_above(std::span<const float> values, float floor) {
  const auto term = [&]<class T>(size_t i, T) {
    const T value = read_as<T>(&values[i]);
    return value > floor ? value : T{};
  };
  return reduce(values.size(), 0, term, std::plus());
}

double weighted_difference(std::span<const float> weights, const float* a, const float* b,
                           float shift) {
  double sum = 0;
  for (size_t first = 0; first < weights.size(); first += kStretch) {
    const auto term = [&]<class T>(size_t i, T) {
      i += first;
      return read_as<T>(&weights[i]) * (read_as<T>(a + i) - read_as<T>(b + i) - shift);
    };
    sum += reduce(std::min(kStretch, weights.size() - first), 0, term, std::plus());
  }
  return sum;
}

}  // namespace fuselet::text
