#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace fuselet::text {

/// Prompt lookup: where a text ends as it did once before, it may well go on as it did then. How
/// often that comes true is learned for each length of match, from guesses that were never run too.
class Guesser {
 public:
  /// Call it whenever `tokens` has grown by one, and for the prompt.
  void follow(std::span<const int32_t> tokens);
  /// Appends up to `most` tokens that may come next, while each is likely enough to pay its way.
  void guess(std::vector<int32_t>& tokens, size_t most) const;

 private:
  /// Lengths are counted up to here.
  static constexpr size_t kLongestMatch = 32;

  /// The last `length_` tokens also stand just before `source_`.
  size_t length_ = 0;
  size_t source_ = 0;
  /// For matches of 1, 2, 3, 4–5, 6–7, 8–15, 16–31 and more tokens.
  std::array<float, 8> hit_rates_{0.15F, 0.3F, 0.45F, 0.6F, 0.75F, 0.85F, 0.93F, 0.96F};
};

}  // namespace fuselet::text
