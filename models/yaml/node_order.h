#pragma once

#include "models/yaml/document.h"

namespace fuselet::models {

inline constexpr size_t kLongestName = 1024;

/// The entries of `nodes`, each after those that it reads and otherwise as written. Throws if they
/// form a cycle.
std::vector<const Yaml::Entry*> order_nodes(const Yaml& nodes);

}  // namespace fuselet::models
