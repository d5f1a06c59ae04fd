#pragma once

#include "runtime/op.h"

namespace fuselet::runtime {

/// A stage of attention, or all of it. Each keeps what it reads of earlier tokens (keys, values,
/// keep flags) in a cache slot of its own, so a causal graph can step whether or not it is fused.
class AttentionOp final : public Op {
 public:
  enum class Stage : uint8_t {
    scores,   ///< q, k
    alibi,    ///< scores
    mask,     ///< scores, and keep if it `has_keep`
    softmax,  ///< scores or features
    attend,   ///< weights, v
    whole,    ///< q, k, v, and keep if it `has_keep`
  };

  AttentionOp(Stage stage, const Shape& scores) : stage(stage), scores(scores) {
    heads.query_heads = scores.width;
  }

  std::string describe() const override;
  OpClass op_class() const override;
  Cost cost(const Batch& batch) const override;
  Kernel prepare(WeightStore& weights) const override;
  void evaluate(Evaluation& call) const override;
  bool mixes_rows() const override { return scores.is_scores(); }
  bool remembers() const override { return scores.is_scores() && stage != Stage::softmax; }
  std::optional<Future> future(std::span<const Future> inputs) const override;

  Stage stage;
  /// The shape of the scores that it makes or reads.
  Shape scores;
  ops::Heads heads;
  float scale = 1;
  float softcap = 0;
  std::vector<float> slopes;
  ops::Mask mask;
  bool has_keep = false;

 private:
  ops::Attention settings() const { return {heads, scale, softcap, slopes, mask}; }
  void run(const Frame& frame) const;
};

}  // namespace fuselet::runtime
