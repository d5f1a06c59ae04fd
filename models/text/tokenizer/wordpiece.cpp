#include <algorithm>

#include "models/text/settings.h"
#include "models/text/tokenizer/unicode.h"
#include "models/text/tokenizer/word_model.h"

namespace fuselet::text {
namespace {

/// Takes the longest token that fits, again and again.
class WordPiece final : public WordModel {
 public:
  WordPiece(const Param& spec, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        prefix_(text_setting(spec, "continuing_subword_prefix", "##")),
        most_chars_(setting(spec, "max_input_chars_per_word", size_t{100})),
        unknown_(vocabulary.at(text_setting(spec, "unk_token", "[UNK]"))) {}

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    const size_t first = ids.size();
    if (count_chars(word) > most_chars_) return ids.push_back(unknown_);
    for (std::string candidate; !word.empty(); candidate = prefix_) {
      const size_t lead = candidate.size();
      size_t size = std::min(word.size(), vocabulary_.longest());
      candidate += word.substr(0, size);
      int32_t id = kNoToken;
      while (size > 0 && (id = vocabulary_.find({candidate.data(), lead + size})) < 0) --size;
      if (id == kNoToken) {
        ids.resize(first);
        return ids.push_back(unknown_);
      }
      ids.push_back(id);
      word.remove_prefix(size);
    }
  }

 private:
  const Vocabulary& vocabulary_;
  std::string prefix_;
  size_t most_chars_;
  int32_t unknown_;
};

}  // namespace

std::unique_ptr<WordModel> make_wordpiece(const Param& spec, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(spec, vocabulary);
}

}  // namespace fuselet::text
