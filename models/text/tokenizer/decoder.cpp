#include <array>
#include <charconv>

#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/unicode.h"

namespace fuselet::text {
namespace {

using Token = std::string_view;

/// "<0x0A>" is a newline.
std::string fallback_byte(Token token, bool /*first*/) {
  uint8_t byte = 0;
  if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
      std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
    return {char(byte)};
  }
  return std::string(token);
}

/// Takes out the spaces that English does not write.
std::string close_up(Token token, bool /*first*/) {
  static constexpr std::array<std::pair<Token, Token>, 11> kRules{{{" .", "."},
                                                                   {" ?", "?"},
                                                                   {" !", "!"},
                                                                   {" ,", ","},
                                                                   {" ' ", "'"},
                                                                   {" n't", "n't"},
                                                                   {" 'm", "'m"},
                                                                   {" do not", " don't"},
                                                                   {" 's", "'s"},
                                                                   {" 've", "'ve"},
                                                                   {" 're", "'re"}}};
  std::string text(token);
  for (const auto& [from, to] : kRules) {
    if (text.find(from) != Token::npos) text = Pattern::literal(from).replace(text, to);
  }
  return text;
}

std::string spaced(Token token, bool first) { return std::string(first ? "" : " ").append(token); }

}  // namespace

Decoder::Decoder(const Param& spec) {
  if (spec.is_null()) steps_.emplace_back(spaced);
  // After these, a step is meant for the whole text, which a stream does not have.
  bool fused = false;
  bool bytes = false;
  for_each_component(spec, "decoders", [&](const std::string& type, const Param& part) {
    require(!fused || type == "Strip", "it is not supported after ByteLevel or Fuse");
    if (type == "ByteLevel") {
      steps_.emplace_back([](Token token, bool /*first*/) { return from_byte_level(token); });
      fused = true;
    } else if (type == "Fuse") {
      fused = true;
    } else if (type == "ByteFallback") {
      steps_.emplace_back(fallback_byte);
      bytes = true;
    } else if (type == "Replace") {
      require(!bytes || part.find("pattern").find("Regex").is_null(),
              "a regex is not supported after ByteFallback");
      steps_.emplace_back(
          [pattern = Pattern::from(part.find("pattern")), with = text_setting(part, "content")](
              Token token, bool /*first*/) { return pattern.replace(token, with); });
    } else if (type == "Metaspace") {
      steps_.emplace_back([space = Pattern::literal(text_setting(part, "replacement")),
                           added = prepend_scheme(part) != "never"](Token token, bool first) {
        return space.replace(token, first && added ? "" : " ");
      });
    } else if (type == "Strip") {
      require(setting(part, "stop", size_t{0}) == 0 && setting(part, "start", size_t{0}) <= 1,
              "only one character at the start can be stripped");
      if (setting(part, "start", size_t{0}) == 0) return true;
      steps_.emplace_back([fused, lead = text_setting(part, "content")](Token token, bool first) {
        const bool strip = (first || !fused) && token.starts_with(lead);
        return std::string(token.substr(strip ? lead.size() : 0));
      });
    } else if (type == "WordPiece") {
      steps_.emplace_back([prefix = text_setting(part, "prefix", "##")](Token token, bool first) {
        const bool goes_on = !first && token.starts_with(prefix);
        return goes_on ? std::string(token.substr(prefix.size())) : spaced(token, first);
      });
      if (setting(part, "cleanup", true)) steps_.emplace_back(close_up);
    } else {
      return false;
    }
    return true;
  });
}

std::string Decoder::operator()(std::string_view token, bool first) const {
  std::string bytes(token);
  for (const auto& step : steps_) require_modest_growth(token, bytes = step(bytes, first));
  return bytes;
}

}  // namespace fuselet::text
