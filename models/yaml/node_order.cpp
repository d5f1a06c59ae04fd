#include "models/yaml/node_order.h"

#include <algorithm>
#include <unordered_map>

namespace fuselet::models {
namespace {

/// For each node, the nodes that it reads. "attn.q" reads the node "attn".
std::vector<std::vector<size_t>> find_needs(const std::vector<Yaml::Entry>& entries) {
  std::unordered_map<std::string_view, size_t> indices;
  for (const Yaml::Entry& entry : entries) indices.emplace(entry.key->scalar, indices.size());
  std::vector<std::vector<size_t>> needs(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const Yaml* inputs = entries[i].value->find("in");
    if (inputs == nullptr) continue;
    for (const Yaml* input : inputs->one_or_more("'in'")) {
      std::string_view name = input->text("each item of 'in'");
      if (name.size() > kLongestName) {
        input->fail("names are limited to {} characters", kLongestName);
      }
      while (!indices.contains(name) && name.find('.') != std::string_view::npos) {
        name = name.substr(0, name.rfind('.'));
      }
      if (indices.contains(name)) needs[i].push_back(indices[name]);
    }
    std::ranges::reverse(needs[i]);
  }
  return needs;
}

}  // namespace

std::vector<const Yaml::Entry*> order_nodes(const Yaml& nodes) {
  const std::vector<Yaml::Entry>& entries = nodes.map("'nodes'");
  std::vector<std::vector<size_t>> needs = find_needs(entries);
  enum State : uint8_t { kWaiting, kOnPath, kDone };
  std::vector<State> states(entries.size(), kWaiting);
  std::vector<const Yaml::Entry*> order;
  std::vector<size_t> path;
  const auto visit = [&](size_t node) {
    if (states[node] == kOnPath) {
      std::string cycle;
      for (auto step = std::ranges::find(path, node); step != path.end(); ++step) {
        if (cycle.size() < 200) cycle += fmt::format("'{}' reads ", entries[*step].key->scalar);
      }
      const Yaml& key = *entries[node].key;
      key.fail("the nodes form a cycle: {}'{}'", cycle, key.scalar);
    }
    if (states[node] == kDone) return;
    states[node] = kOnPath;
    path.push_back(node);
  };
  for (size_t start = 0; start < entries.size(); ++start) {
    for (visit(start); !path.empty();) {
      std::vector<size_t>& left = needs[path.back()];
      if (left.empty()) {
        states[path.back()] = kDone;
        order.push_back(&entries[path.back()]);
        path.pop_back();
      } else {
        visit(left.back());
        left.pop_back();
      }
    }
  }
  return order;
}

}  // namespace fuselet::models
