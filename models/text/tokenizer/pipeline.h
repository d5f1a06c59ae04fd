#pragma once

#include <filesystem>

#include "fuselet/tokenizer.h"
#include "models/text/tokenizer/stages.h"
#include "models/text/tokenizer/word_model.h"

namespace fuselet::text {

/// A tokenizer as a file describes it.
struct Definition {
  /// Indexed.
  Vocabulary vocabulary;
  MergeRanks merges;
  std::vector<AddedToken> added;
  /// The rest, as in tokenizer.json.
  Param spec;
  TokenizerInfo info;
};

Definition read_tokenizer_json(const std::filesystem::path& path);
/// Nothing if the file has no tokenizer.
std::optional<Definition> read_gguf_tokenizer(const std::filesystem::path& path);

/// What a Tokenizer holds. Text goes through the members in their order.
struct Pipeline {
  explicit Pipeline(Definition definition);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// Appends the ids of valid UTF-8, without special tokens around them.
  void encode(std::string_view text, TokenIds& ids) const;

  AddedTokens raw_tokens;
  Normalizer normalizer;
  AddedTokens normalized_tokens;
  Splitter splitter;
  /// Its `find` does not see the added tokens, which the word model must never make.
  Vocabulary vocabulary;
  std::unique_ptr<WordModel> word_model;
  Decoder decoder;

  std::map<std::string, int32_t, std::less<>> added_ids;
  std::vector<bool> special;
  TokenizerInfo info;
};

}  // namespace fuselet::text
