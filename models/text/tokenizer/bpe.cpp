#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <mutex>

#include "models/text/settings.h"
#include "models/text/tokenizer/unicode.h"
#include "models/text/tokenizer/word_model.h"

namespace fuselet::text {
namespace {

/// A longer word is first cut wherever no token could span the cut. To SentencePiece a whole text
/// is one word, whose parts are then mostly tokens.
constexpr size_t kLongWord = 32;

class Bpe final : public WordModel {
 public:
  Bpe(const Param& spec, const Vocabulary& vocabulary, MergeRanks merges)
      : vocabulary_(vocabulary),
        merges_(std::move(merges)),
        fuse_unknown_(setting(spec, "fuse_unk", false)),
        prefer_whole_words_(setting(spec, "ignore_merges", false)),
        reachable_(vocabulary.size()) {
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      require(text_setting(spec, key).empty(), "BPE with {} is not supported", key);
    }
    require(setting(spec, "dropout", 0.0) == 0, "BPE with dropout is not supported");
    const std::string unknown = text_setting(spec, "unk_token");
    if (!unknown.empty()) unknown_ = about("unk_token", [&] { return vocabulary.at(unknown); });
    const bool fallback = setting(spec, "byte_fallback", false);
    for (size_t byte = 0; byte < 256; ++byte) {
      byte_ids_[byte] = fallback ? vocabulary.find(fmt::format("<0x{:02X}>", byte)) : kNoToken;
    }
    for (char32_t c = 0; c < char_ids_.size(); ++c) {
      std::string token;
      append_char(token, c);
      char_ids_[c] = vocabulary.find(token);
    }
  }

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    const int32_t whole = vocabulary_.find(word);
    if (whole != kNoToken && (prefer_whole_words_ || is_reachable(whole))) {
      return ids.push_back(whole);
    }
    const bool cut = word.size() > kLongWord;
    if (cut) std::call_once(neighbours_found_, [&] { find_neighbours(); });
    // Characters that have tokens, and may yet be merged.
    std::string run;
    const auto flush = [&] {
      merge(run, ids);
      run.clear();
    };
    char32_t previous = 0;
    bool after_unknown = false;
    while (!word.empty()) {
      const Char c = next_char(word);
      if (c.id != kNoToken) {
        if (cut && !neighbours_[neighbour_index(previous, c.code)]) flush();
        run += c.text;
        previous = c.code;
        after_unknown = false;
      } else if (std::ranges::none_of(c.text, [&](uint8_t b) { return byte_ids_[b] < 0; })) {
        flush();
        for (const char byte : c.text) ids.push_back(byte_ids_[uint8_t(byte)]);
        after_unknown = false;
      } else if (unknown_ != kNoToken) {
        flush();
        if (!after_unknown) ids.push_back(unknown_);
        after_unknown = fuse_unknown_;
      }
    }
    flush();
  }

 private:
  struct Char {
    char32_t code;
    std::string_view text;
    int32_t id;
  };
  /// Indexed by the byte at which it starts.
  struct Symbol {
    uint32_t previous;
    uint32_t end;
    int32_t id;
  };
  struct Merge {
    /// The rank, then where it starts.
    uint64_t order;
    uint32_t end;
    int32_t id;
    bool operator<(const Merge& other) const { return order > other.order; }
  };

  Char next_char(std::string_view& text) const {
    const std::string_view whole = text;
    const char32_t c = take_char(text);
    const std::string_view bytes = whole.substr(0, whole.size() - text.size());
    return {c, bytes, c < char_ids_.size() ? char_ids_[c] : vocabulary_.find(bytes)};
  }

  bool is_reachable(int32_t id) const { return reachable_[id].load(std::memory_order_relaxed); }

  static size_t neighbour_index(char32_t left, char32_t right) {
    return (uint64_t{left} << 21 | right) * 0x9E3779B97F4A7C15 >> (64 - kNeighbourBits);
  }
  void find_neighbours() const {
    neighbours_.resize(size_t{1} << kNeighbourBits);
    for (size_t id = 0; id < vocabulary_.size(); ++id) {
      std::string_view token = vocabulary_[id];
      for (char32_t left = token.empty() ? 0 : take_char(token), right = 0; !token.empty();
           left = right) {
        right = take_char(token);
        neighbours_[neighbour_index(left, right)] = true;
      }
    }
  }

  /// Every character of `run` has a token.
  void merge(std::string_view run, std::vector<int32_t>& ids) const {
    if (run.empty()) return;
    const int32_t whole = vocabulary_.find(run);
    if (whole != kNoToken && is_reachable(whole)) return ids.push_back(whole);

    const auto size = uint32_t(run.size());
    std::vector<Symbol> symbols(size + 1);
    std::vector<Merge> heap;
    heap.reserve(size);
    const auto offer = [&](uint32_t left) {
      const uint32_t right = symbols[left].end;
      if (right == size) return;
      const uint32_t end = symbols[right].end;
      const int32_t id = vocabulary_.find(run.substr(left, end - left));
      if (id == kNoToken) return;
      const uint64_t rank = merges_.rank(vocabulary_, id, right - left);
      if (rank == MergeRanks::kNever) return;
      heap.push_back({rank << 32 | left, end, id});
      std::push_heap(heap.begin(), heap.end());
    };
    for (uint32_t start = 0; start < size; start = symbols[start].end) {
      std::string_view rest = run.substr(start);
      symbols[start].id = next_char(rest).id;
      symbols[start].end = size - uint32_t(rest.size());
      symbols[symbols[start].end].previous = start;
      if (start > 0) offer(symbols[start].previous);
    }
    while (!heap.empty()) {
      std::pop_heap(heap.begin(), heap.end());
      const Merge best = heap.back();
      heap.pop_back();
      const auto start = uint32_t(best.order);
      Symbol& left = symbols[start];
      Symbol& right = symbols[left.end];
      if (left.id == kNoToken || right.end != best.end) continue;  // a half has merged since
      right.id = kNoToken;
      left = {left.previous, best.end, best.id};
      symbols[best.end].previous = start;
      if (start > 0) offer(left.previous);
      offer(start);
    }
    if (symbols[0].end == size) reachable_[whole].store(true, std::memory_order_relaxed);
    for (uint32_t start = 0; start < size; start = symbols[start].end) {
      ids.push_back(symbols[start].id);
    }
  }

  static constexpr int kNeighbourBits = 22;

  const Vocabulary& vocabulary_;
  MergeRanks merges_;
  bool fuse_unknown_;
  bool prefer_whole_words_;
  int32_t unknown_ = kNoToken;
  std::array<int32_t, 256> byte_ids_{};
  /// Enough for byte-level spellings.
  std::array<int32_t, 512> char_ids_{};
  /// Tokens whose own text was seen to merge into them. Most words are such tokens.
  mutable std::vector<std::atomic<bool>> reachable_;
  /// Pairs of characters that some token may hold, by hash.
  mutable std::vector<bool> neighbours_;
  mutable std::once_flag neighbours_found_;
};

}  // namespace

void MergeRanks::list(const Vocabulary& vocabulary, std::string_view left, std::string_view right) {
  const int32_t id = vocabulary.find(joined_.assign(left).append(right));
  require(id != kNoToken && !left.empty() && !right.empty(),
          "the merge of '{}' and '{}' makes no token of the vocabulary", left, right);
  ranks_[vocabulary.offset(id) + left.size()] = listed_++;
}

void MergeRanks::list(const Vocabulary& vocabulary, std::string_view both) {
  const size_t space = both.find(' ', 1);
  require(space != std::string_view::npos, "the merge '{}' does not have two halves", both);
  list(vocabulary, both.substr(0, space), both.substr(space + 1));
}

void MergeRanks::score(const Vocabulary& vocabulary, size_t id, float score) {
  require(!std::isnan(score), "the score of token {} is not a number", id);
  // The bits of floats grow with their magnitude.
  const auto magnitude = std::bit_cast<uint32_t>(std::abs(score));
  std::fill_n(ranks_.begin() + ptrdiff_t(vocabulary.offset(id)), vocabulary[id].size(),
              score < 0 ? 0x80000000 + magnitude : 0x80000000 - magnitude);
}

std::unique_ptr<WordModel> make_bpe(const Param& spec, const Vocabulary& vocabulary,
                                    MergeRanks merges) {
  return std::make_unique<Bpe>(spec, vocabulary, std::move(merges));
}

}  // namespace fuselet::text
