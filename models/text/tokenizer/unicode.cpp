#include "models/text/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace fuselet::text {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_continuation(char byte) { return (uint8_t(byte) & 0xC0) == 0x80; }

/// The length of the first character, or a negative number if it is not whole.
ptrdiff_t read_char(std::string_view bytes, int32_t& c) {
  if (uint8_t(bytes[0]) < 0x80) {
    c = uint8_t(bytes[0]);
    return 1;
  }
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), ptrdiff_t(bytes.size()),
                          &c);
}

/// Whether more bytes could make one character of these.
bool starts_char(std::string_view bytes) {
  return std::ranges::any_of(std::array{"\x80\x80\x80", "\xBF\xBF\xBF"}, [&](const char* rest) {
    int32_t c = 0;
    return read_char(std::string(bytes) + rest, c) > ptrdiff_t(bytes.size());
  });
}

struct ByteSpellings {
  /// Bytes that are not printable in Latin-1 take the code points from 256 on.
  constexpr ByteSpellings() {
    bytes.fill(-1);
    for (int16_t byte = 0, spare = 256; byte < 256; ++byte) {
      const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      chars[byte] = printable ? byte : spare++;
      bytes[chars[byte]] = byte;
    }
  }
  std::array<char32_t, 256> chars{};
  std::array<int16_t, 256 + 68> bytes{};
};
constexpr ByteSpellings kSpellings;

}  // namespace

size_t count_chars(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

char32_t take_char(std::string_view& text) {
  int32_t c = 0;
  const ptrdiff_t size = read_char(text, c);
  text.remove_prefix(std::max<ptrdiff_t>(size, 1));
  return size > 0 ? c : kReplacement;
}

char32_t take_last_char(std::string_view& text) {
  size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  std::string_view last = text.substr(start);
  text.remove_suffix(last.size());
  return take_char(last);
}

void append_char(std::string& text, char32_t c) {
  if (c < 0x80) return text.push_back(char(c));
  std::array<uint8_t, 4> bytes{};
  const ptrdiff_t size = utf8proc_encode_char(int32_t(c), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

size_t valid_prefix(std::string_view bytes) {
  size_t done = 0;
  for (int32_t c = 0; done < bytes.size();) {
    const ptrdiff_t size = read_char(bytes.substr(done), c);
    if (size < 0) break;
    done += size;
  }
  return done;
}

std::string take_whole_chars(std::string& bytes, bool more_follows) {
  std::string text;
  std::string_view rest = bytes;
  while (true) {
    const size_t valid = valid_prefix(rest);
    text += rest.substr(0, valid);
    rest.remove_prefix(valid);
    size_t begun = 0;
    while (begun < rest.size() && starts_char(rest.substr(0, begun + 1))) ++begun;
    if (rest.empty() || (begun == rest.size() && more_follows)) break;
    append_char(text, kReplacement);
    rest.remove_prefix(std::max<size_t>(begun, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

bool is_space(char32_t c) {
  if (c < 0xA0) return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85;
  const utf8proc_category_t category = utf8proc_category(int32_t(c));
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

std::string_view strip_left(std::string_view text) {
  for (std::string_view rest = text; !rest.empty() && is_space(take_char(rest));) text = rest;
  return text;
}

std::string_view strip_right(std::string_view text) {
  for (std::string_view rest = text; !rest.empty() && is_space(take_last_char(rest));) text = rest;
  return text;
}

std::string lowercase(std::string_view text) {
  std::string lower;
  lower.reserve(text.size());
  while (!text.empty()) {
    const char32_t c = take_char(text);
    append_char(lower, c >= 0x80              ? utf8proc_tolower(int32_t(c))
                       : c >= 'A' && c <= 'Z' ? c + ('a' - 'A')
                                              : c);
    if (c == 0x130) append_char(lower, 0x307);  // İ alone has two characters as its lower case
  }
  return lower;
}

void append_byte_level(std::string& spelled, std::string_view bytes) {
  for (const char byte : bytes) append_char(spelled, kSpellings.chars[uint8_t(byte)]);
}

std::string from_byte_level(std::string_view spelled) {
  std::string bytes;
  for (std::string_view rest = spelled; !rest.empty();) {
    const char32_t c = take_char(rest);
    if (c >= kSpellings.bytes.size() || kSpellings.bytes[c] < 0) return std::string(spelled);
    bytes += char(kSpellings.bytes[c]);
  }
  return bytes;
}

}  // namespace fuselet::text
