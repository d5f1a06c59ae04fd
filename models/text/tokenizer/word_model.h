#pragma once

#include <memory>
#include <span>

#include "fuselet/param.h"
#include "models/text/tokenizer/vocabulary.h"

namespace fuselet::text {

/// Cuts one word into tokens. Any number of threads may use it at once.
class WordModel {
 public:
  virtual ~WordModel() = default;
  virtual void encode(std::string_view word, std::vector<int32_t>& ids) const = 0;
};

/// Which neighbours BPE joins first. A merge is known by the token that it makes and the length of
/// its left half, so it needs no table of pairs.
class MergeRanks {
 public:
  static constexpr uint32_t kNever = UINT32_MAX;

  MergeRanks() = default;
  explicit MergeRanks(const Vocabulary& vocabulary) : ranks_(vocabulary.text_bytes(), kNever) {}

  /// Ranks a merge after those that were listed before.
  void list(const Vocabulary& vocabulary, std::string_view left, std::string_view right);
  /// The same for "left right".
  void list(const Vocabulary& vocabulary, std::string_view both);
  /// As in SentencePiece: any two halves make the token, and higher scores go first.
  void score(const Vocabulary& vocabulary, size_t id, float score);

  uint32_t rank(const Vocabulary& vocabulary, size_t id, size_t left_size) const {
    return ranks_[vocabulary.offset(id) + left_size];
  }

 private:
  std::vector<uint32_t> ranks_;
  uint32_t listed_ = 0;
  std::string joined_;
};

/// `spec` is the "model" of a tokenizer.json. The vocabulary must outlive the result.
std::unique_ptr<WordModel> make_bpe(const Param& spec, const Vocabulary& vocabulary,
                                    MergeRanks merges);
std::unique_ptr<WordModel> make_wordpiece(const Param& spec, const Vocabulary& vocabulary);

}  // namespace fuselet::text
