#pragma once

#include <optional>

#include "fuselet/model.h"

namespace fuselet {

namespace text {
struct Pipeline;
}

using TokenIds = std::vector<int32_t>;

struct TokenizerInfo {
  /// The special tokens that `encode` puts around a text.
  TokenIds ids_before;
  TokenIds ids_after;
  /// What a GGUF file names as the end of a text or a turn.
  TokenIds stop_ids;
  /// Jinja source, or empty. Its result is encoded without special tokens.
  std::string chat_template;
  /// The template's variables, such as "bos_token" and "eos_token".
  std::map<std::string, std::string> named_tokens;
};

struct EncodeOptions {
  /// Special tokens that are spelled out in the text are recognised either way.
  bool add_special_tokens = true;
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

/// Text to ids and back. It is immutable, copies share everything, and threads may share it.
class Tokenizer {
 public:
  /// A tokenizer.json, a model folder, a Hub name or a GGUF file.
  explicit Tokenizer(const std::filesystem::path& source);
  /// The same, or nothing for a model that comes without a tokenizer.
  static std::optional<Tokenizer> find(const std::filesystem::path& source);

  /// `text` must be UTF-8.
  TokenIds encode(std::string_view text, const EncodeOptions& options = {}) const;
  std::string decode(std::span<const int32_t> ids, const DecodeOptions& options = {}) const;

  /// One more than the highest id.
  size_t size() const;
  /// As the vocabulary spells it. It is empty for an id that has no token.
  std::string_view token(int32_t id) const;
  std::optional<int32_t> id(std::string_view token) const;
  const TokenizerInfo& info() const;

 private:
  friend class Detokenizer;
  explicit Tokenizer(std::shared_ptr<const text::Pipeline> pipeline)
      : pipeline_(std::move(pipeline)) {}

  std::shared_ptr<const text::Pipeline> pipeline_;
};

/// Decodes ids as they arrive, into whole characters only. Bytes that form none become U+FFFD, and
/// an id that has no token gives nothing.
class Detokenizer {
 public:
  explicit Detokenizer(Tokenizer tokenizer, const DecodeOptions& options = {})
      : tokenizer_(std::move(tokenizer)), options_(options) {}

  std::string push(int32_t id);
  /// What is left of a character that was never finished.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string unfinished_;
  bool first_ = true;
};

/// All of a UTF-8 file or pipe of up to 1 GiB, without its byte order mark.
std::string read_text(const std::filesystem::path& path);

}  // namespace fuselet
