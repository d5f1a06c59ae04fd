#pragma once

#include "fuselet/model.h"
#include "fusion/fuse.h"
#include "runtime/program.h"

namespace fuselet::models {

/// What a Model holds.
struct Compiled {
  runtime::Program program;
  std::vector<fusion::Decision> decisions;
  bool random_weights = false;
  size_t weight_bytes = 0;
  ops::ContextOptions defaults;
  Origin origin;

  const runtime::Graph& graph() const { return program.graph; }
};

/// A target's unfused graph and the source of its weights.
struct Blueprint {
  runtime::Graph graph;
  std::shared_ptr<const runtime::WeightSource> weights;
  bool random_weights = false;
  Origin origin;
};

/// Reads a target once, and compiles it any number of ways over one copy of the packed weights.
class Loader {
 public:
  Loader(const Target& target, const LoadOptions& options);

  const Blueprint& blueprint() const { return blueprint_; }
  /// With the rules that the options ask for.
  Model compile() { return compile(disabled_); }
  Model compile_unfused() { return compile(fusion::rule_names()); }
  Model compile(std::span<const std::string> disabled_rules);
  const std::vector<std::string>& disabled_rules() const { return disabled_; }

 private:
  ops::ContextOptions defaults_;
  ops::Context context_;
  Blueprint blueprint_;
  std::vector<std::string> disabled_;
  runtime::WeightStore store_;
};

}  // namespace fuselet::models
