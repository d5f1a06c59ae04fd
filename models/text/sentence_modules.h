#pragma once

#include <filesystem>

#include "fuselet/embed.h"
#include "fuselet/ops/matrix.h"

namespace fuselet::text {

/// What a sentence-transformers folder does before and after its encoder.
class SentenceModules {
 public:
  /// `width` is that of the encoder's output.
  SentenceModules(const Model& model, size_t width, const std::string& isa);

  std::string prompt(const EmbedOptions& options) const;
  /// 0 if nothing limits it.
  size_t max_tokens() const { return max_tokens_; }
  bool lowercases() const { return lowercases_; }

  size_t pooled_width() const { return width_ * poolings_.size(); }
  /// Any number of threads may pool at once.
  void pool(ops::ConstMatrix tokens, size_t prompt_tokens, float* pooled) const;

  size_t dimension() const { return dimension_; }
  /// Takes [texts, pooled_width] to [texts, dimension].
  Array finish(Array pooled);

 private:
  enum class Pooling : uint8_t { cls, max, mean, mean_sqrt_length, weighted_mean, last };

  void read_module(const std::string& type, const std::filesystem::path& folder,
                   const std::string& isa);
  void read_pooling(const Param& config);

  size_t width_;
  size_t max_tokens_;
  bool lowercases_ = false;
  Params prompts_;
  std::string default_prompt_;
  std::vector<Pooling> poolings_;
  bool pools_prompt_ = true;
  /// Each has the input x and the output y.
  std::vector<Session> tail_;
  size_t dimension_ = 0;
};

}  // namespace fuselet::text
