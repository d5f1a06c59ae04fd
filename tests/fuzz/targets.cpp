// libFuzzer targets, one for each parser. Whatever a parser accepts is also used. A fuselet::Error
// is the right answer to bad input; any other exception, or a sanitizer's report, is a finding.
#include <cstdlib>
#include <fstream>

#include "fuselet/ops/layout.h"
#include "fuselet/session.h"
#include "fuselet/tokenizer.h"
#include "models/files/json.h"
#include "models/files/npy.h"
#include "models/gguf/header.h"
#include "models/loader.h"
#include "models/weights/safetensors.h"
#include "models/yaml/block.h"
#include "models/yaml/scope.h"

namespace fuselet::fuzz {
namespace {

namespace fs = std::filesystem;

fs::path write(const fs::path& name, std::string_view bytes) {
  fs::remove(name);  // overwriting makes ext4 wait for the disk
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void read_all(const ConstTensor& tensor) {
  static const ops::Context context({.threads = 1});
  Array values(tensor.shape);
  ops::convert(context, tensor, values);
}

/// Running a large graph would show nothing new, slowly.
bool is_small(const runtime::Graph& graph) {
  double work = 0;
  for (const runtime::Node& node : graph.nodes) {
    work += 1000 + 10 * double(graph.shape(node.outputs[0]).width);
    for (const auto& weight : node.op->weights()) work += double(weight.stored_shape().count());
  }
  for (const runtime::Port& port : graph.inputs) work += double(graph.shape(port.value).width);
  return work < 2e5;
}

void use_model(const Target& target) {
  models::Loader loader(target, {.threads = 1});
  if (!is_small(loader.blueprint().graph)) return;
  for (const Model& model : {loader.compile(), loader.compile(fusion::rule_names())}) {
    Session session(model);
    const Arrays inputs = model.random_inputs(3);
    Arrays last = session.allocate_outputs(inputs, {.last_only = true});
    session.run(inputs, last, {.last_only = true});
    model.is_causal() ? session.step(inputs) : session.run(inputs);
  }
}

void use_tokenizer(const fs::path& path) {
  const auto tokenizer = Tokenizer::find(path);
  if (!tokenizer) return;
  TokenIds ids = tokenizer->encode(" <s>ab  Abé's 12,\n\xE4\xB8\xAD [SEP] e\xCC\x81 abab</s> ");
  for (int32_t id = -1; id < 16; ++id) ids.push_back(id);
  tokenizer->decode(ids, {.skip_special_tokens = false});
}

void block(std::string_view bytes) {
  const Target::Yaml yaml{std::string(bytes)};
  if (is_small(models::build_graph(*models::parse_yaml(yaml.text, yaml.name), {}))) use_model(yaml);
}

void expression(std::string_view bytes) {
  static const Param names = models::parse_json(
      R"({"i": 3, "on": true, "act": "silu", "sizes": [1, 2.5, [3]], "rope": {"theta": 1e4}})");
  models::Scope::Shared shared;
  models::Scope scope(shared, [](const std::string& input) { return input.size(); });
  for (const auto& [name, value] : names.map()) scope.set(name, value);
  scope.value({.kind = models::Yaml::Kind::scalar, .scalar = std::string(bytes)}).show();
}

void safetensors(std::string_view bytes) {
  for (const auto& [name, entry] : models::parse_safetensors(bytes)) read_all(entry.tensor());
}

void npy(std::string_view bytes) { read_all(models::parse_npy(bytes).tensor); }

void gguf(std::string_view bytes) {
  // In memory first, since the sanitizer cannot see the end of a mapped file.
  const models::GgufHeader header = models::parse_gguf(bytes);
  for (const auto& [key, stored] : header.metadata) header.find(key);
  use_tokenizer(write("model.gguf", bytes));
  use_model("model.gguf");
}

/// With the weights of the fixture that its model_type names.
void config(std::string_view bytes) {
  const fs::path fixture =
      fs::path("fixtures") / models::parse_json(bytes).find("model_type").text();
  std::error_code no_such_fixture;
  fs::remove("model.safetensors");
  fs::create_symlink(fixture / "model.safetensors", "model.safetensors", no_such_fixture);
  write("config.json", bytes);
  use_model(".");
}

void tokenizer(std::string_view bytes) { use_tokenizer(write("tokenizer.json", bytes)); }

const std::map<std::string_view, void (*)(std::string_view)>& targets() {
  static const std::map<std::string_view, void (*)(std::string_view)> all{
      {"block", block}, {"expression", expression}, {"safetensors", safetensors}, {"npy", npy},
      {"gguf", gguf},   {"config", config},         {"tokenizer", tokenizer}};
  return all;
}

}  // namespace
}  // namespace fuselet::fuzz

/// FUZZ_TARGET names the target. It writes files into the current folder.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target = fuselet::fuzz::targets().at(name != nullptr ? name : "");
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const fuselet::Error&) {
    return 0;
  }
  return 0;
}
