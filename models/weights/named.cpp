#include "models/weights/named.h"

#include "runtime/messages.h"

namespace fuselet::models {

void NamedWeights::add(const std::string& name, Reader reader) {
  require(readers_.emplace(name, std::move(reader)).second, "the weight '{}' appears twice", name);
}

runtime::StoredWeight NamedWeights::find(const runtime::WeightRef& weight) const {
  const std::string name = prefix_ + weight.name;
  if (const auto found = readers_.find(name); found != readers_.end()) {
    return about(fmt::format("the weight '{}' in {}", name, origin_), found->second);
  }
  std::string hint = suggest_key(name, readers_);
  for (const auto& [known, reader] : readers_) {
    if (!known.ends_with("." + weight.name)) continue;
    hint = fmt::format("; did you mean the prefix '{}'?",
                       known.substr(0, known.size() - weight.name.size()));
    break;
  }
  fail("there is no weight '{}' in {}{}", name, origin_, hint);
}

}  // namespace fuselet::models
