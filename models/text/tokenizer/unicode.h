#pragma once

#include <string>
#include <string_view>

namespace fuselet::text {

size_t count_chars(std::string_view text);
/// Removes the first character of `text`, which is not empty. A stray byte gives U+FFFD.
char32_t take_char(std::string_view& text);
/// The same for the last.
char32_t take_last_char(std::string_view& text);
void append_char(std::string& text, char32_t c);

/// How many of the first bytes are whole UTF-8 characters.
size_t valid_prefix(std::string_view bytes);
/// Removes the characters at the front of `bytes`, with U+FFFD for each that is damaged. The start
/// of a last one stays if `more_follows`.
std::string take_whole_chars(std::string& bytes, bool more_follows);

bool is_space(char32_t c);
std::string_view strip_left(std::string_view text);
std::string_view strip_right(std::string_view text);

std::string lowercase(std::string_view text);

/// Byte-level vocabularies spell each byte as one printable character.
void append_byte_level(std::string& spelled, std::string_view bytes);
/// A token that holds any other character stands for itself.
std::string from_byte_level(std::string_view spelled);

}  // namespace fuselet::text
