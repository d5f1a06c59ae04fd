#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/unicode.h"

namespace fuselet::text {
namespace {

void append_normal_form(std::string& result, std::string_view text, utf8proc_option_t options) {
  std::vector<int32_t> chars;
  chars.reserve(text.size());
  for (std::array<int32_t, 32> parts{}; !text.empty();) {
    const ptrdiff_t count = utf8proc_decompose_char(int32_t(take_char(text)), parts.data(),
                                                    parts.size(), options, nullptr);
    chars.insert(chars.end(), parts.begin(), parts.begin() + count);
  }
  // utf8proc would order the marks too, but in quadratic time.
  const auto mark_class = [](int32_t c) {
    return c < 0x300 ? 0 : utf8proc_get_property(c)->combining_class;
  };
  for (auto end = chars.begin(); end != chars.end();) {
    const auto start = std::find_if(end, chars.end(), mark_class);
    end = std::find_if_not(start, chars.end(), mark_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, mark_class);
  }
  chars.resize(utf8proc_normalize_utf32(chars.data(), std::ssize(chars), options));
  for (const int32_t c : chars) append_char(result, c);
}

/// NFD, or with `compose` NFC; with `compatible`, NFKD or NFKC.
std::string normal_form(std::string_view text, bool compose, bool compatible) {
  const auto options = utf8proc_option_t(UTF8PROC_STABLE | (compatible ? UTF8PROC_COMPAT : 0) |
                                         (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
  const auto is_ascii = [](char byte) { return uint8_t(byte) < 0x80; };
  std::string result;
  // ASCII is in every normal form and never joins what precedes it, but may take a mark after it.
  for (const auto* done = text.begin(); done != text.end();) {
    const auto* start = std::find_if_not(done, text.end(), is_ascii);
    const auto* end = std::find_if(start, text.end(), is_ascii);
    if (start != done && start != end) --start;
    result.append(done, start);
    if (start != end) append_normal_form(result, {start, end}, options);
    done = end;
  }
  return result;
}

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
