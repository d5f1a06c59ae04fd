#pragma once

#include <memory>
#include <optional>

#include "fuselet/param.h"

struct pcre2_real_code_8;

namespace fuselet::text {

/// For a regex's class: what words are made of, by Unicode's definition.
inline constexpr std::string_view kWordChars = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

/// Something to look for in valid UTF-8. Any number of threads may search at once.
class Pattern {
 public:
  /// In the dialect of tokenizer.json, which is Oniguruma's.
  static Pattern regex(std::string_view source);
  static Pattern literal(std::string_view text);
  /// {"Regex": …} or {"String": …}
  static Pattern from(const Param& spec);

  /// Cuts all of `text` into matches and what lies between them, and calls `body(part, matched)`
  /// for each in order. Only a match may be empty.
  template <class Body>
  void for_each_part(std::string_view text, const Body& body) const {
    size_t done = 0;
    for (size_t from = 0; from < text.size();) {
      const std::optional<Span> match = find(text, from);
      if (!match) break;
      if (match->begin > done) body(text.substr(done, match->begin - done), false);
      body(text.substr(match->begin, match->end - match->begin), true);
      done = match->end;
      from = match->resume;
    }
    if (done < text.size()) body(text.substr(done), false);
  }

  std::string replace(std::string_view text, std::string_view with) const;

 private:
  struct Span {
    size_t begin;
    size_t end;
    size_t resume;
  };
  std::optional<Span> find(std::string_view text, size_t from) const;

  std::string source_;
  /// Null for a literal.
  std::shared_ptr<const pcre2_real_code_8> code_;
};

/// Replacements that feed one another could double a text at each step.
void require_modest_growth(std::string_view text, std::string_view result);

}  // namespace fuselet::text
