#pragma once

#include "fuselet/embed.h"

namespace fuselet {

struct PerplexityOptions {
  /// The text is cut into windows of this many tokens, each run alone and each with the tokenizer's
  /// start token. 0 takes 512, or the model's context if that is less.
  size_t context = 0;
  /// The first tokens of a window, which have little to go on, are not scored. At least 1.
  size_t skip = 1;
  /// Only this many of the text's tokens are read; 0 reads all.
  size_t max_tokens = 0;
  /// A model with the same vocabulary, to compare with.
  std::optional<Model> reference;
  SessionOptions session;
  /// Set it from any thread to end the call early with an Error.
  const std::atomic<bool>* cancel = nullptr;
  OnProgress on_progress;
};

struct Perplexity {
  struct Comparison {
    double reference_perplexity = 0;
    /// The mean of KL(reference ‖ model), in nats.
    double kl_divergence = 0;
    /// The share of positions at which both find the same token likeliest.
    double top1_agreement = 0;
  };

  double perplexity = 0;
  size_t scored_tokens = 0;
  size_t windows = 0;
  size_t context = 0;
  std::optional<Comparison> comparison;
};

/// With the model's tokenizer, or the reference's if it has none.
Perplexity perplexity(const Model& model, std::string_view text,
                      const PerplexityOptions& options = {});
/// Nothing is added to ids.
Perplexity perplexity(const Model& model, std::span<const int32_t> ids,
                      const PerplexityOptions& options = {});

}  // namespace fuselet
