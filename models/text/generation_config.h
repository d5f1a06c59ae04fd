#pragma once

#include "fuselet/generate.h"
#include "models/text/sampler.h"

namespace fuselet::text {

/// GenerateOptions with every choice made and checked.
struct GenerationPlan {
  Sampling sampling;
  size_t max_tokens = 256;
  TokenIds stop_ids;
  uint64_t seed = 0;
};

/// What a model's files say about generating.
class GenerationConfig {
 public:
  GenerationConfig(const Model& model, const std::optional<Tokenizer>& tokenizer);

  GenerationPlan plan(const GenerateOptions& options) const;
  /// What an empty prompt starts from.
  const TokenIds& start_ids() const { return start_ids_; }

 private:
  std::string file_;
  Param settings_ = Param::Map();
  TokenIds start_ids_;
  TokenIds stop_ids_;
};

}  // namespace fuselet::text
