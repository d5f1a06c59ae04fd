// The stages around a word model. Each is made from its entry in a tokenizer.json, which may be
// null, and may then serve any number of threads.
#pragma once

#include <bitset>
#include <functional>

#include "models/text/settings.h"
#include "models/text/tokenizer/pattern.h"

namespace fuselet::text {

/// Calls `read(type, component)` for a tokenizer's component, or for each of a Sequence's, which
/// are listed under `list_key`. `read` returns false for a type that it does not know. Returns
/// `seen` plus the count of components.
inline size_t for_each_component(const Param& spec, std::string_view list_key,
                                 const std::function<bool(const std::string&, const Param&)>& read,
                                 size_t seen = 0) {
  if (spec.is_null()) return seen;
  const std::string type = text_setting(spec, "type");
  require(!type.empty(), "it names no type");
  if (type == "Sequence") {
    for (const Param& part : setting(spec, list_key, Param::List())) {
      seen = for_each_component(part, list_key, read, seen);
    }
    return seen;
  }
  constexpr size_t kMostComponents = 256;
  require(seen < kMostComponents, "there are more than {} components", kMostComponents);
  require(about(type, [&] { return read(type, spec); }), "the type '{}' is not supported", type);
  return seen + 1;
}

/// Takes a piece of text, and whether nothing came before it.
using PieceSink = std::function<void(std::string_view piece, bool first)>;

class Normalizer {
 public:
  Normalizer() = default;
  explicit Normalizer(const Param& spec);
  std::string operator()(std::string_view text) const;

 private:
  std::vector<std::function<std::string(std::string_view)>> steps_;
};

/// The pre-tokenizer: it cuts text into words, spelled as the vocabulary spells them.
class Splitter {
 public:
  using Step = std::function<void(std::string_view piece, bool first, const PieceSink& next)>;

  Splitter() = default;
  explicit Splitter(const Param& spec);
  /// A sink that hands the words of each piece to `words`. It serves one thread.
  PieceSink into(PieceSink words) const;

 private:
  std::vector<Step> steps_;
  bool byte_level_ = false;
};

/// "always", "first" or "never": which pieces a Metaspace starts with its replacement for a space.
std::string prepend_scheme(const Param& metaspace);

/// Turns tokens back into bytes, one at a time.
class Decoder {
 public:
  Decoder() = default;
  explicit Decoder(const Param& spec);
  std::string operator()(std::string_view token, bool first) const;

 private:
  std::vector<std::function<std::string(std::string_view token, bool first)>> steps_;
};

struct AddedToken {
  std::string text;
  int32_t id = 0;
  /// Left out of decoded text.
  bool special = false;
  /// Looked for in the normalised text.
  bool normalized = false;
  bool single_word = false;
  /// It takes the white space on that side with it.
  bool strip_left = false;
  bool strip_right = false;
};

/// Finds tokens that are never cut: the leftmost, and there the longest.
class AddedTokens {
 public:
  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);
  /// Appends their ids, and hands the text between them to `rest`, in order.
  void extract(std::string_view text, bool first, std::vector<int32_t>& ids,
               const PieceSink& rest) const;

 private:
  const AddedToken* longest_at(std::string_view text) const;

  /// Sorted by text.
  std::vector<AddedToken> tokens_;
  std::bitset<256> first_bytes_;
};

}  // namespace fuselet::text
