#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "models/text/spec.h"
#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/unicode.h"

namespace fuselet::text {
namespace {

/// What BERT takes for Chinese.
bool is_ideograph(char32_t c) {
  static constexpr std::array<std::pair<char32_t, char32_t>, 7> kRanges{{{0x3400, 0x4DBF},
                                                                         {0x4E00, 0x9FFF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0x20000, 0x2A6DF},
                                                                         {0x2A700, 0x2B81F},
                                                                         {0x2B920, 0x2CEAF},
                                                                         {0x2F800, 0x2FA1F}}};
  return c >= kRanges[0].first && std::ranges::any_of(kRanges, [&](const auto& range) {
           return c >= range.first && c <= range.second;
         });
}

bool is_unprintable(char32_t c) {
  if (c < 0x7F) return c < ' ' && c != '\t' && c != '\n' && c != '\r';
  const utf8proc_category_t category = utf8proc_category(int32_t(c));
  return (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO) || c == 0xFFFD;
}

std::string tidy(std::string_view text, bool clean, bool space_ideographs) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const char32_t c = take_char(text);
    if (clean && is_unprintable(c)) continue;
    const bool spaced = space_ideographs && is_ideograph(c);
    if (spaced) result += ' ';
    append_char(result, clean && is_space(c) ? ' ' : c);
    if (spaced) result += ' ';
  }
  return result;
}

/// Drops the categories of marks from Mn to `last`.
std::string without_marks(std::string_view text, utf8proc_category_t last) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const char32_t c = take_char(text);
    const auto category = c < 0x300 ? UTF8PROC_CATEGORY_LL : utf8proc_category(int32_t(c));
    if (category < UTF8PROC_CATEGORY_MN || category > last) append_char(result, c);
  }
  return result;
}

}  // namespace

Normalizer::Normalizer(const Param& spec) {
  using Text = std::string_view;
  for_each_component(spec, "normalizers", [&](const std::string& type, const Param& part) {
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      steps_.emplace_back(
          [type](Text text) { return normal_form(text, type.back() == 'C', type[2] == 'K'); });
    } else if (type == "Lowercase") {
      steps_.emplace_back(lowercase);
    } else if (type == "StripAccents") {
      steps_.emplace_back([](Text text) { return without_marks(text, UTF8PROC_CATEGORY_ME); });
    } else if (type == "Strip") {
      steps_.emplace_back([left = setting(part, "strip_left", true),
                           right = setting(part, "strip_right", true)](Text text) {
        if (left) text = strip_left(text);
        return std::string(right ? strip_right(text) : text);
      });
    } else if (type == "Prepend") {
      steps_.emplace_back([prefix = text_setting(part, "prepend")](Text text) {
        return text.empty() ? std::string() : std::string(prefix).append(text);
      });
    } else if (type == "Replace") {
      steps_.emplace_back([pattern = Pattern::from(part.find("pattern")),
                           with = text_setting(part, "content")](Text text) {
        return pattern.replace(text, with);
      });
    } else if (type == "BertNormalizer") {
      steps_.emplace_back([clean = setting(part, "clean_text", true),
                           spaced = setting(part, "handle_chinese_chars", true)](Text text) {
        return tidy(text, clean, spaced);
      });
      const bool lower = setting(part, "lowercase", true);
      if (setting(part, "strip_accents", lower)) {
        steps_.emplace_back([](Text text) {
          return without_marks(normal_form(text, false, false), UTF8PROC_CATEGORY_MN);
        });
      }
      if (lower) steps_.emplace_back(lowercase);
    } else {
      return false;
    }
    return true;
  });
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) require_modest_growth(text, result = step(result));
  return result;
}

}  // namespace fuselet::text
