#include "models/text/model_traits.h"

#include <algorithm>

#include "models/loader.h"
#include "ops/support.h"

namespace fuselet::text {

size_t output_width(const Model& model, std::string_view output, std::string_view use) {
  const std::vector<Model::Port> outputs = model.outputs();
  const auto port = std::ranges::find(outputs, output, &Model::Port::name);
  require(
      port != outputs.end() && std::ranges::count(model.inputs(), "ids", &Model::Port::name) > 0,
      "{} needs {} with the input 'ids' and the output '{}', but '{}' gives '{}'", use,
      output == "logits" ? "a decoder" : "an encoder", output, model.name(), outputs[0].name);
  return port->features;
}

void require_known_ids(std::span<const int32_t> ids, size_t vocabulary) {
  for (const int32_t id : ids) {
    require(id >= 0 && size_t(id) < vocabulary, "the id {} is outside the model's vocabulary of {}",
            id, vocabulary);
  }
}

size_t rope_switch(const Model& model) {
  const std::set<size_t>& lengths = model.compiled().program.switch_lengths;
  return lengths.empty() ? SIZE_MAX : *lengths.begin();
}

}  // namespace fuselet::text
