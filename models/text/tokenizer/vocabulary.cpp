#include "models/text/tokenizer/vocabulary.h"

#include <bit>

#include "ops/support.h"

namespace fuselet::text {

void Vocabulary::add(std::string_view token, size_t id) {
  constexpr size_t kMostTokens = size_t{1} << kIdBits;
  require(id < kMostTokens, "the id {} is past the limit of {} tokens", id, kMostTokens);
  require(texts_.size() + token.size() < size_t{1} << 28, "the tokens are longer than 256 MiB");
  if (id >= places_.size()) places_.resize(id + 1);
  require(places_[id].size == 0, "'{}' and '{}' both have the id {}", (*this)[id], token, id);
  places_[id] = {uint32_t(texts_.size()), uint32_t(token.size())};
  texts_ += token;
  longest_ = std::max(longest_, token.size());
}

void Vocabulary::index() {
  slots_.assign(std::bit_ceil(2 * size() + 1), {});
  for (size_t id = 0; id < size(); ++id) {
    if ((*this)[id].empty()) continue;
    const auto [slot, mark] = search((*this)[id]);
    slots_[slot] = {mark, uint32_t(id)};
  }
}

Vocabulary::Search Vocabulary::search(std::string_view token) const {
  const uint64_t hash = std::hash<std::string_view>()(token);
  const uint32_t mark = std::max(uint32_t(hash >> (32 + kIdBits)), 1U);
  for (size_t index = hash;; ++index) {
    index &= slots_.size() - 1;
    const Slot slot = slots_[index];
    if (slot.mark == 0 || (slot.mark == mark && (*this)[slot.id] == token)) return {index, mark};
  }
}

int32_t Vocabulary::find(std::string_view token) const {
  if (token.size() > longest_) return kNoToken;
  const Slot slot = slots_[search(token).slot];
  return slot.mark != 0 ? int32_t(slot.id) : kNoToken;
}

int32_t Vocabulary::at(std::string_view token) const {
  const int32_t id = find(token);
  require(id != kNoToken, "'{}' is not in the vocabulary", token);
  return id;
}

}  // namespace fuselet::text
