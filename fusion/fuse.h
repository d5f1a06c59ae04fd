#pragma once

#include <span>

#include "runtime/graph.h"

namespace fuselet::fusion {

/// A fusion that was made or refused.
struct Decision {
  std::string_view rule;
  /// Nodes of the unfused graph: those that were joined, or the one that could not be.
  std::vector<size_t> nodes;
  /// Empty if it was made.
  std::string refusal;
};

struct Fused {
  runtime::Graph graph;
  std::vector<Decision> decisions;
};

std::vector<std::string> rule_names();

/// Applies every rule but the disabled ones. Values keep their ids.
Fused fuse(const runtime::Graph& graph, std::span<const std::string> disabled = {});

}  // namespace fuselet::fusion
