#include "models/text/tokenizer/vocabulary.h"

#include <bit>

#include "ops/support.h"

namespace fuselet::text {
namespace {

uint32_t hash_of(std::string_view token) { return uint32_t(std::hash<std::string_view>()(token)); }

}  // namespace

void Vocabulary::add(std::string_view token, size_t id) {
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
    const std::string_view token = (*this)[id];
    const uint32_t hash = hash_of(token);
    if (!token.empty()) slots_[slot_of(token, hash)] = {hash, int32_t(id)};
  }
}

size_t Vocabulary::slot_of(std::string_view token, uint32_t hash) const {
  for (size_t index = hash;; ++index) {
    index &= slots_.size() - 1;
    const Slot& slot = slots_[index];
    if (slot.id == kNoToken || (slot.hash == hash && (*this)[slot.id] == token)) return index;
  }
}

int32_t Vocabulary::find(std::string_view token) const {
  return token.size() > longest_ ? kNoToken : slots_[slot_of(token, hash_of(token))].id;
}

int32_t Vocabulary::at(std::string_view token) const {
  const int32_t id = find(token);
  require(id != kNoToken, "'{}' is not in the vocabulary", token);
  return id;
}

}  // namespace fuselet::text
