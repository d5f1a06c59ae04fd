#include <algorithm>
#include <span>

#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/unicode.h"

namespace fuselet::text {
namespace {

bool is_word_char(char32_t c) {
  static const Pattern word_char = Pattern::regex(std::string("[").append(kWordChars).append("]"));
  std::string text;
  append_char(text, c);
  return word_char.replace(text, "").empty();
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.text.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::text);
  for (const AddedToken& token : tokens_) first_bytes_.set(uint8_t(token.text[0]));
}

const AddedToken* AddedTokens::longest_at(std::string_view text) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t depth = 0; depth < text.size() && !candidates.empty(); ++depth) {
    candidates = std::ranges::equal_range(
        candidates, int(uint8_t(text[depth])), {}, [&](const AddedToken& token) {
          return depth < token.text.size() ? int(uint8_t(token.text[depth])) : -1;
        });
    if (!candidates.empty() && candidates[0].text.size() == depth + 1) longest = candidates.data();
  }
  return longest;
}

void AddedTokens::extract(std::string_view text, bool first, std::vector<int32_t>& ids,
                          const PieceSink& rest) const {
  size_t done = 0;
  const auto pass_on = [&](std::string_view between) {
    if (!between.empty()) rest(between, first && done == 0);
  };
  for (size_t at = 0; at < text.size() && !tokens_.empty();) {
    const AddedToken* token =
        first_bytes_[uint8_t(text[at])] ? longest_at(text.substr(at)) : nullptr;
    if (token == nullptr) {
      ++at;
      continue;
    }
    const std::string_view between = text.substr(done, at - std::min(at, done));
    std::string_view before = text.substr(0, at);
    at += token->text.size();
    std::string_view after = text.substr(at);
    if (token->single_word && ((!before.empty() && is_word_char(take_last_char(before))) ||
                               (!after.empty() && is_word_char(take_char(after))))) {
      continue;
    }
    pass_on(token->strip_left ? strip_right(between) : between);
    ids.push_back(token->id);
    done =
        token->strip_right ? text.size() - strip_left(text.substr(std::max(at, done))).size() : at;
  }
  pass_on(text.substr(done));
}

}  // namespace fuselet::text
