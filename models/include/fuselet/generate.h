#pragma once

#include <functional>

#include "fuselet/session.h"
#include "fuselet/tokenizer.h"

namespace fuselet {

/// Text or ids.
struct Prompt {
  /// Text that spells out its own start token does not get a second one.
  Prompt(std::string text, const EncodeOptions& options = {})
      : content(std::move(text)), options(options) {}
  Prompt(const char* text, const EncodeOptions& options = {})
      : Prompt(std::string(text), options) {}
  Prompt(TokenIds ids) : content(std::move(ids)) {}

  std::variant<std::string, TokenIds> content;
  EncodeOptions options;
};

/// What is not set comes from the model's generation_config.json, or else is as stated here.
struct GenerateOptions {
  /// 256. The end of the model's context stops a text too.
  std::optional<size_t> max_tokens;
  /// 0, which always takes the likeliest token; but 1 if one of the next three is set.
  std::optional<double> temperature;
  /// 50; 0 keeps every token.
  std::optional<size_t> top_k;
  /// 1: keeps the likeliest tokens whose probabilities add up to this.
  std::optional<double> top_p;
  /// 0: drops tokens that are less than this many times as likely as the likeliest.
  std::optional<double> min_p;
  /// 1: more makes tokens that the text already holds less likely.
  std::optional<double> repetition_penalty;
  /// A random one. Prompt i of a batch takes seed + i.
  std::optional<uint64_t> seed;
  /// The model's end tokens. An empty list never stops.
  std::optional<TokenIds> stop_ids;
  /// If false, only the start and end tokens are taken from generation_config.json.
  bool model_defaults = true;
  /// Guesses ahead from earlier text and checks the guesses in one pass. It changes no token.
  bool speculate = true;
  /// How many prompts of a batch run together.
  size_t batch = 16;
  /// Set it from any thread to end the generation early with an Error.
  const std::atomic<bool>* cancel = nullptr;
};

enum class Finish : uint8_t { unfinished, stop_token, max_tokens, context_full };
std::string_view name_of(Finish finish);

/// The continuation of one prompt.
struct Generation {
  /// Without special tokens or the stop token. It is empty if the model has no tokenizer.
  std::string text;
  /// With the stop token, if one ended it.
  TokenIds ids;
  Finish finish = Finish::unfinished;
  /// Only if tokens were drawn at random.
  std::optional<uint64_t> seed;

  size_t prompt_tokens = 0;
  /// Of the prompt, which the KV cache held from an earlier one.
  size_t reused_tokens = 0;
  size_t guessed_tokens = 0;
  size_t accepted_tokens = 0;
  /// Spent on the first token, and on the rest. A batch's prompts share their passes.
  double prefill_seconds = 0;
  double decode_seconds = 0;

  /// One line of counts and speeds.
  std::string summary() const;
};

/// One new token.
struct Piece {
  /// Which prompt of the batch it continues.
  size_t prompt = 0;
  int32_t id = 0;
  /// The characters that it completes, which may be none.
  std::string text;
};

/// Continues prompts with a decoder. It keeps its KV caches between calls, and reuses as much of
/// them as a new prompt begins with. It serves one caller at a time.
class Generator {
 public:
  /// With the model's own tokenizer. A model that has none takes and gives ids only.
  explicit Generator(const Model& model, const SessionOptions& options = {});
  Generator(const Model& model, std::optional<Tokenizer> tokenizer,
            const SessionOptions& options = {});
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  using OnPiece = std::function<void(const Piece&)>;
  Generation generate(const Prompt& prompt, const GenerateOptions& options = {},
                      const OnPiece& on_piece = {});
  /// Each prompt gets the tokens that it would get alone.
  std::vector<Generation> generate_batch(std::span<const Prompt> prompts,
                                         const GenerateOptions& options = {},
                                         const OnPiece& on_piece = {});

  /// The same as a stream: `start` checks everything and drops what was under way, and `next`
  /// computes until it has a token, or gives nothing at the end.
  void start(std::span<const Prompt> prompts, const GenerateOptions& options = {});
  std::optional<Piece> next();
  /// One for each prompt, as far as they have come.
  const std::vector<Generation>& results() const;

  const std::optional<Tokenizer>& tokenizer() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fuselet
