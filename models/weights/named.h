#pragma once

#include "runtime/weights.h"

namespace fuselet::models {

/// Weights that are looked up by name, after a prefix.
class NamedWeights final : public runtime::WeightSource {
 public:
  using Reader = std::function<runtime::StoredWeight()>;

  /// `origin` says where they are, for messages.
  NamedWeights(std::string origin, std::string prefix)
      : origin_(std::move(origin)), prefix_(std::move(prefix)) {}

  void add(const std::string& name, Reader reader);
  runtime::StoredWeight find(const runtime::WeightRef& weight) const override;

 private:
  std::string origin_;
  std::string prefix_;
  std::map<std::string, Reader> readers_;
};

}  // namespace fuselet::models
