#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fuselet::text {

inline constexpr int32_t kNoToken = -1;

/// Tokens by id and by text. The texts lie end to end, so that loading allocates nothing for each.
class Vocabulary {
 public:
  void add(std::string_view token, size_t id);
  /// Lets `find` see the tokens that were added so far.
  void index();

  /// One more than the highest id.
  size_t size() const { return places_.size(); }
  /// Empty for an id that no token has.
  std::string_view operator[](size_t id) const {
    return {texts_.data() + places_[id].offset, places_[id].size};
  }
  /// Or kNoToken.
  int32_t find(std::string_view token) const;
  /// Or an error.
  int32_t at(std::string_view token) const;

  /// Where a token starts among all the texts: a key for data about each of its bytes.
  size_t offset(size_t id) const { return places_[id].offset; }
  size_t text_bytes() const { return texts_.size(); }
  size_t longest() const { return longest_; }

 private:
  static constexpr int kIdBits = 22;

  struct Place {
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  /// Small, since most of a lookup is the wait for its slot.
  struct Slot {
    /// The top bits of the token's hash, never 0 unless the slot is free.
    uint32_t mark : 32 - kIdBits = 0;
    uint32_t id : kIdBits = 0;
  };
  struct Search {
    size_t slot;
    uint32_t mark;
  };
  /// Ends at the token's slot, or at a free one.
  Search search(std::string_view token) const;

  std::string texts_;
  std::vector<Place> places_;
  std::vector<Slot> slots_{1};
  size_t longest_ = 0;
};

}  // namespace fuselet::text
