#pragma once

#include <functional>

#include "fuselet/session.h"
#include "fuselet/tokenizer.h"

namespace fuselet {

/// Told how many texts or tokens are done, of how many. A total of 0 is not known.
using OnProgress = std::function<void(size_t done, size_t total)>;

struct EmbedOptions {
  /// Put before every text. The default is the folder's default prompt, if it has one.
  std::optional<std::string> prompt;
  /// Or one of the prompts that the folder names, such as "query".
  std::string prompt_name;
  /// Longer texts are cut to this many tokens, special ones included; 0 takes the folder's limit.
  size_t max_tokens = 0;
  /// Set it from any thread to end the call early with an Error.
  const std::atomic<bool>* cancel = nullptr;
  /// Called on the caller's thread.
  OnProgress on_progress;
};

struct EmbedCounts {
  size_t texts = 0;
  size_t tokens = 0;
  /// How many texts were cut, and to how many tokens.
  size_t cut_texts = 0;
  size_t max_tokens = 0;
};

struct Embeddings {
  /// [texts, dimension]
  Array vectors;
  EmbedCounts counts;
};

/// Turns texts into vectors with an encoder, and the modules of its sentence-transformers folder.
/// A folder that lists none gets the mean of its tokens. It serves one caller at a time.
class Embedder {
 public:
  explicit Embedder(const Model& model, const SessionOptions& options = {});
  Embedder(Embedder&&) noexcept;
  Embedder& operator=(Embedder&&) noexcept;
  ~Embedder();

  /// A text's vector does not depend on the other texts.
  Embeddings embed(std::span<const std::string> texts, const EmbedOptions& options = {});
  /// Row i of the .npy file is line i of the UTF-8 file or pipe, which may be larger than memory.
  /// The output is written whole or not at all.
  EmbedCounts embed_file(const std::filesystem::path& lines, const std::filesystem::path& output,
                         const EmbedOptions& options = {});

  size_t dimension() const;
  const Tokenizer& tokenizer() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fuselet
