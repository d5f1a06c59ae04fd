// What can be told of a graph without running it.
#pragma once

#include <array>

#include "fuselet/profile.h"

namespace fuselet::profiler {

/// In the order of runtime::OpClass.
inline constexpr std::array kClassNames{"products", "attention", "norms", "elementwise"};

struct Outline {
  /// With no times yet. Repeated layers are folded.
  GraphProfile fused;
  GraphProfile unfused;
  std::vector<Fusion> fusions;
  std::vector<Fusion> refusals;

  Outline(const Model& fused_model, const Model& unfused_model, const Workload& workload);
  std::string json(const std::string& name) const;
};

/// As in "layers.*.mlp" for "layers.7.mlp".
std::string without_layer_numbers(std::string_view name);

/// The arena of the workload's last pass.
size_t workspace_bytes(const Model& model, const Workload& workload);

}  // namespace fuselet::profiler
