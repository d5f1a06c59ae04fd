// The keys of `scaling` are those of a Hugging Face configuration, and `divisors`, one for each
// frequency, which is how GGUF files hold Llama 3's scaling.
#include "runtime/nodes/rope_spec.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr std::string_view kTrainedLength = "original_max_position_embeddings";

/// Divides each frequency by `factor`, to the degree from 0 to 1 that `degree(pair)` gives.
template <class Degree>
void slow_down(RopeSpec& rope, double factor, const Degree& degree) {
  for (size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
    rope.frequencies[pair] *= std::lerp(1, 1 / factor, std::clamp(degree(pair), 0.0, 1.0));
  }
}

double factor_of(const Attributes& scaling) {
  if (scaling.has("factor")) return scaling.positive("factor");
  return scaling.positive("max_position_embeddings") / scaling.positive(kTrainedLength);
}

void scale_llama3(RopeSpec& rope, const Attributes& scaling) {
  const double low = scaling.positive("low_freq_factor");
  const double high = scaling.positive("high_freq_factor");
  require(high >= low, "high_freq_factor must not be below low_freq_factor");
  slow_down(rope, scaling.positive("factor"), [&](size_t pair) {
    const double turns = scaling.positive(kTrainedLength) * rope.frequencies[pair] / kTurn;
    return turns >= high ? 0 : (high - turns) / (high - low);
  });
}

void scale_yarn(RopeSpec& rope, const Attributes& scaling, double theta) {
  const auto pairs = double(rope.frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(scaling.positive(kTrainedLength) / (turns * kTurn)) / std::log(theta);
  };
  double first = pair_that_turns(scaling.positive("beta_fast"));
  double last = pair_that_turns(scaling.positive("beta_slow"));
  if (scaling.flag("truncate")) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const double factor = factor_of(scaling);
  slow_down(rope, factor, [&](size_t pair) {
    return (double(pair) - first) / (last == first ? 1e-3 : last - first);
  });
  const auto gain = [&](double scale) { return 1 + 0.1 * scale * std::log(std::max(factor, 1.0)); };
  const double scale = scaling.number("mscale");
  const double all_dim = scaling.number("mscale_all_dim");
  rope.amplitude = scale != 0 && all_dim != 0 ? gain(scale) / gain(all_dim) : gain(1);
}

/// The frequencies, each divided by its item of the list at `key`.
std::vector<double> divided(const RopeSpec& rope, const Attributes& scaling, std::string_view key) {
  std::vector<double> frequencies = rope.frequencies;
  const std::vector<double> divisors = scaling.numbers(key, frequencies.size(), "pair");
  for (size_t i = 0; i < divisors.size(); ++i) {
    require(float(divisors[i]) > 0, "{}[{}] is {}, but must be positive", key, i, divisors[i]);
    frequencies[i] /= divisors[i];
  }
  return frequencies;
}

void scale_longrope(RopeSpec& rope, const Attributes& scaling) {
  rope.long_frequencies = divided(rope, scaling, "long_factor");
  rope.frequencies = divided(rope, scaling, "short_factor");
  rope.short_length = scaling.size(kTrainedLength, 2);
  rope.amplitude = std::sqrt(1 + std::log(std::max(factor_of(scaling), 1.0)) /
                                     std::log(double(rope.short_length)));
}

void scale(RopeSpec& rope, const Params& given, double theta) {
  Params keys{{"rope_type", {}},
              {"type", "default"},
              {"factor", {}},
              {"low_freq_factor", {}},
              {"high_freq_factor", {}},
              {"beta_fast", 32},
              {"beta_slow", 1},
              {"truncate", true},
              {"mscale", 0},
              {"mscale_all_dim", 0},
              {"attention_factor", {}},
              {"short_factor", {}},
              {"long_factor", {}},
              {"divisors", {}},
              {"max_position_embeddings", {}},
              {std::string(kTrainedLength), {}}};
  const Params known = keys;
  for (const auto& [key, value] : given) {
    if (!value.is_null()) keys[key] = value;
  }
  const Attributes scaling(keys);
  enum Type : uint8_t { kDefault, kLinear, kLlama3, kYarn, kLongRope };
  const auto type = Type(scaling.choice(scaling.has("rope_type") ? "rope_type" : "type",
                                        {"default", "linear", "llama3", "yarn", "longrope"}));
  for (const auto& [key, value] : keys) {
    if (!known.contains(key)) fail("unknown key '{}'{}", key, suggest_key(key, known));
  }
  if (scaling.has("divisors")) rope.frequencies = divided(rope, scaling, "divisors");
  switch (type) {
    case kDefault: return;
    case kLinear: return slow_down(rope, scaling.positive("factor"), [](size_t) { return 1.0; });
    case kLlama3: return scale_llama3(rope, scaling);
    case kYarn: scale_yarn(rope, scaling, theta); break;
    case kLongRope: scale_longrope(rope, scaling); break;
  }
  if (scaling.has("attention_factor")) rope.amplitude = scaling.number("attention_factor");
}

}  // namespace

RopeSpec RopeSpec::from(const Attributes& attributes) {
  constexpr size_t kMostRotary = 4096;
  const size_t head_dim = attributes.size("head_dim");
  const size_t rotary_dim = attributes.has("rotary_dim") ? attributes.size("rotary_dim") : head_dim;
  require(rotary_dim % 2 == 0 && rotary_dim <= std::min(head_dim, kMostRotary),
          "rope turns {} features of each head, but that must be even and at most {}", rotary_dim,
          std::min(head_dim, kMostRotary));
  const double theta = attributes.positive("theta");
  RopeSpec rope{.head_dim = head_dim,
                .pairs = ops::Pairs(attributes.choice("pairs", {"half", "adjacent"})),
                .frequencies = ops::rope_frequencies(rotary_dim, theta)};
  if (attributes.has("scaling")) {
    about("scaling", [&] { scale(rope, attributes.get("scaling").map(), theta); });
  }
  return rope;
}

RopeAngles::RopeAngles(const RopeUse& use)
    : use_(use),
      short_(use.spec.frequencies, use.spec.pairs, use.spec.amplitude),
      long_(use.spec.long_frequencies, use.spec.pairs, use.spec.amplitude) {}

void RopeAngles::fill(const Batch& batch, const ops::Matrix& angles) const {
  const Axis axis = use_.axis;
  batch.for_each(axis, [&](size_t index, size_t row, size_t rows) {
    const bool is_long = use_.spec.is_long(axis == kTokens ? batch[index].final_length : rows);
    (is_long ? long_ : short_).fill(batch.position(axis, index), angles.take_rows(row, rows));
  });
}

}  // namespace fuselet::runtime
