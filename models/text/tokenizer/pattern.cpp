#include "models/text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "models/text/tokenizer/unicode.h"
#include "ops/support.h"

namespace fuselet::text {
namespace {

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// PCRE2's own \s takes U+180E too, which stopped being white space in Unicode 6.3.
std::string in_pcre2_dialect(std::string_view source) {
  std::string result;
  for (size_t i = 0; i < source.size();) {
    const std::string_view item = source.substr(i, source[i] == '\\' ? 2 : 1);
    result += item == "\\s" ? "\\p{White_Space}" : item == "\\S" ? "\\P{White_Space}" : item;
    i += item.size();
  }
  return result;
}

}  // namespace

void require_modest_growth(std::string_view text, std::string_view result) {
  constexpr size_t kMostGrowth = 32;  // NFKC, the greatest in real use, reaches 11
  require(result.size() <= kMostGrowth * (text.size() + 8),
          "the tokenizer makes a text more than {} times as long", kMostGrowth);
}

Pattern Pattern::regex(std::string_view source) {
  const std::string translated = in_pcre2_dialect(source);
  int error = 0;
  size_t offset = 0;
  pcre2_code* code = pcre2_compile(
      reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr) fail("the regex '{:.200}' is not valid: {}", source, message_of(error));
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // where it fails, PCRE2 interprets
  Pattern pattern;
  pattern.source_ = source;
  pattern.code_.reset(code, pcre2_code_free);
  return pattern;
}

Pattern Pattern::literal(std::string_view text) {
  require(!text.empty(), "a pattern is empty");
  Pattern pattern;
  pattern.source_ = text;
  return pattern;
}

Pattern Pattern::from(const Param& spec) {
  const Param source = spec.find("Regex");
  return source.is_null() ? literal(spec.find("String").text()) : regex(source.text());
}

std::optional<Pattern::Span> Pattern::find(std::string_view text, size_t from) const {
  if (code_ == nullptr) {
    const size_t begin = text.find(source_, from);
    if (begin == std::string_view::npos) return std::nullopt;
    return Span{begin, begin + source_.size(), begin + source_.size()};
  }
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  thread_local const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  // The limit stops a runaway regex. A sound one may still step back over all of a run of spaces.
  pcre2_set_match_limit(limits.get(), std::min<size_t>(10'000'000 + 3 * text.size(), UINT32_MAX));
  const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), from, PCRE2_NO_UTF_CHECK, match.get(), limits.get());
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) fail("the regex '{:.200}' failed on this text: {}", source_, message_of(status));
  const size_t* ends = pcre2_get_ovector_pointer(match.get());
  std::string_view rest = text.substr(ends[1]);
  if (ends[0] == ends[1] && !rest.empty()) take_char(rest);
  return Span{ends[0], ends[1], text.size() - rest.size()};
}

std::string Pattern::replace(std::string_view text, std::string_view with) const {
  std::string result;
  for_each_part(text, [&](std::string_view part, bool hit) {
    require_modest_growth(text, result += hit ? with : part);
  });
  return result;
}

}  // namespace fuselet::text
