#include <algorithm>

#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/unicode.h"

namespace fuselet::text {
namespace {

constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
/// All of ASCII's symbols count too.
constexpr std::string_view kPunctuation = R"(\p{P}$+<=>^`|~)";

/// What becomes of the matches, in the order of kBehaviorNames.
enum class Behavior : uint8_t { removed, isolated, contiguous, with_previous, with_next };
const std::vector<std::string> kBehaviorNames{"Removed", "Isolated", "Contiguous",
                                              "MergedWithPrevious", "MergedWithNext"};

Behavior behavior_of(const Param& spec) {
  const std::string name = text_setting(spec, "behavior", "Isolated");
  const auto known = std::ranges::find(kBehaviorNames, name);
  require(known != kBehaviorNames.end(), "the behavior '{}' is not supported", name);
  return Behavior(known - kBehaviorNames.begin());
}

bool stay_together(Behavior behavior, bool left_matched, bool right_matched) {
  switch (behavior) {
    case Behavior::contiguous: return left_matched == right_matched;
    case Behavior::with_previous: return !left_matched && right_matched;
    case Behavior::with_next: return left_matched && !right_matched;
    default: return false;
  }
}

Splitter::Step split(const Pattern& pattern, Behavior behavior, bool invert = false) {
  return [=](std::string_view text, bool first, const PieceSink& next) {
    std::string_view piece = text.substr(0, 0);
    bool last_matched = false;
    const auto finish = [&] {
      if (piece.empty() || (behavior == Behavior::removed && last_matched)) return;
      next(piece, first && piece.data() == text.data());
    };
    pattern.for_each_part(text, [&](std::string_view part, bool matched) {
      if (stay_together(behavior, last_matched, matched != invert)) {
        piece = {piece.data(), piece.size() + part.size()};
      } else {
        finish();
        piece = part;
      }
      last_matched = matched != invert;
    });
    finish();
  };
}

Splitter::Step keep_matches(const std::string& regex) {
  return split(Pattern::regex(regex), Behavior::removed, true);
}

/// Spells spaces as `space`, and starts pieces with one as the scheme says.
Splitter::Step mark_spaces(const std::string& space, const std::string& scheme) {
  return
      [=, blank = Pattern::literal(" ")](std::string_view text, bool first, const PieceSink& next) {
        std::string marked = blank.replace(text, space);
        if ((scheme == "always" || (scheme == "first" && first)) && !marked.starts_with(space)) {
          marked.insert(0, space);
        }
        next(marked, first);
      };
}

}  // namespace

std::string prepend_scheme(const Param& metaspace) {
  std::string scheme = text_setting(metaspace, "prepend_scheme", "always");
  require(scheme == "always" || scheme == "first" || scheme == "never",
          "the prepend_scheme '{}' is not supported", scheme);
  return setting(metaspace, "add_prefix_space", true) ? scheme : "never";
}

Splitter::Splitter(const Param& spec) {
  for_each_component(spec, "pretokenizers", [&](const std::string& type, const Param& part) {
    require(!byte_level_, "it is not supported after ByteLevel");
    if (type == "Split") {
      steps_.push_back(split(Pattern::from(part.find("pattern")), behavior_of(part),
                             setting(part, "invert", false)));
    } else if (type == "ByteLevel") {
      if (setting(part, "add_prefix_space", true)) steps_.push_back(mark_spaces(" ", "always"));
      if (setting(part, "use_regex", true)) {
        steps_.push_back(split(Pattern::regex(kByteLevelWords), Behavior::isolated));
      }
      byte_level_ = true;
    } else if (type == "Metaspace") {
      const std::string space = text_setting(part, "replacement");
      require(count_chars(space) == 1, "the replacement must be one character");
      steps_.push_back(mark_spaces(space, prepend_scheme(part)));
      if (setting(part, "split", true)) {
        steps_.push_back(split(Pattern::literal(space), Behavior::with_next));
      }
    } else if (type == "Digits") {
      const bool single = setting(part, "individual_digits", false);
      steps_.push_back(
          split(Pattern::regex(single ? R"(\p{N})" : R"(\p{N}+)"), Behavior::isolated));
    } else if (type == "Punctuation") {
      steps_.push_back(split(Pattern::regex(fmt::format("[{}]", kPunctuation)), behavior_of(part)));
    } else if (type == "BertPreTokenizer") {
      steps_.push_back(keep_matches(fmt::format(R"([^\s{0}]+|[{0}])", kPunctuation)));
    } else if (type == "Whitespace") {
      steps_.push_back(keep_matches(fmt::format(R"([{0}]+|[^\s{0}]+)", kWordChars)));
    } else if (type == "WhitespaceSplit") {
      steps_.push_back(keep_matches(R"(\S+)"));
    } else {
      return false;
    }
    return true;
  });
}

PieceSink Splitter::into(PieceSink words) const {
  if (byte_level_) {
    words = [next = std::move(words), spelled = std::string()](std::string_view word,
                                                               bool first) mutable {
      spelled.clear();
      append_byte_level(spelled, word);
      next(spelled, first);
    };
  }
  for (size_t i = steps_.size(); i-- > 0;) {
    words = [&step = steps_[i], next = std::move(words)](std::string_view piece, bool first) {
      step(piece, first, next);
    };
  }
  return words;
}

}  // namespace fuselet::text
