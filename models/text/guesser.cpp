#include "models/text/guesser.h"

#include <algorithm>

namespace fuselet::text {
namespace {

/// A guess that comes true saves a pass, and each adds up to about this much of one.
constexpr float kLeastChance = 0.35F;
constexpr float kLearningRate = 0.1F;

size_t class_of(size_t length) {
  static constexpr std::array<size_t, 7> kLongest{1, 2, 3, 5, 7, 15, 31};
  return std::ranges::lower_bound(kLongest, length) - kLongest.begin();
}

}  // namespace

void Guesser::follow(std::span<const int32_t> tokens) {
  const size_t end = tokens.size();
  if (length_ > 0) {
    const bool hit = tokens[source_] == tokens.back();
    float& rate = hit_rates_[class_of(length_)];
    rate += kLearningRate * ((hit ? 1.0F : 0.0F) - rate);
    if (hit) {  // no other match can have become longer than this one
      ++source_;
      ++length_;
      return;
    }
  }
  // The longest match, and the latest of those. A scan costs far less than attention over the same.
  length_ = 0;
  for (size_t source = end - 1; source > 0 && length_ < kLongestMatch; --source) {
    const size_t most = std::min(source, kLongestMatch);
    size_t length = 0;
    while (length < most && tokens[source - 1 - length] == tokens[end - 1 - length]) ++length;
    if (length <= length_) continue;
    length_ = length;
    source_ = source;
  }
}

void Guesser::guess(std::vector<int32_t>& tokens, size_t most) const {
  float chance = 1;
  for (size_t i = 0; length_ > 0 && i < most; ++i) {
    chance *= hit_rates_[class_of(length_ + i)];
    if (chance < kLeastChance) break;
    tokens.push_back(tokens[source_ + i]);  // which may itself be a guess
  }
}

}  // namespace fuselet::text
