#pragma once

#include <atomic>
#include <filesystem>

#include "fuselet/builder.h"
#include "fuselet/error.h"
#include "fuselet/tensor.h"

namespace fuselet {

namespace models {
struct Compiled;
}

/// What to load: a block built in C++, YAML text, or the path of a block file, a model folder or a
/// GGUF file. A Hub name, such as "openai-community/gpt2", is found in the Hugging Face cache.
struct Target {
  struct Yaml {
    std::string text;
    /// Its name in messages. Files that it uses are found beside this path.
    std::string name = "block.yaml";
  };

  Target(std::filesystem::path path) : source(std::move(path)) {}
  Target(const std::string& path) : source(std::filesystem::path(path)) {}
  Target(const char* path) : source(std::filesystem::path(path)) {}
  Target(Builder builder) : source(std::move(builder)) {}
  Target(Yaml yaml) : source(std::move(yaml)) {}

  std::variant<std::filesystem::path, Builder, Yaml> source;
};

struct LoadOptions {
  /// A safetensors file or a model folder. With neither this nor `tensors`, a block gets seeded
  /// random weights.
  std::filesystem::path weights;
  /// A family file, to run a model folder or a GGUF file with in place of the built-in one.
  std::filesystem::path family;
  /// Put before the name of every weight.
  std::string prefix;
  /// Replace the block's own. Text is read as if it stood in the file.
  Params params;
  /// Weights in memory, which is not needed once the call that takes these options returns.
  std::map<std::string, ConstTensor> tensors;
  /// "q8" or "q4" rounds the matrices to so many bits as they load; empty keeps them as stored.
  std::string quantize;
  bool fuse = true;
  std::vector<std::string> disabled_rules;
  /// For loading, and the defaults of the model's sessions. 0 takes every CPU that we may use, and
  /// an empty name takes the best instruction set.
  size_t threads = 0;
  std::string isa;
  /// Of random weights.
  uint64_t seed = 0;
  /// Set it from any thread to end the call that takes these options early, with an Error.
  const std::atomic<bool>* cancel = nullptr;
};

/// Where a whole model came from. All is empty for a block.
struct Origin {
  /// Its folder or its GGUF file.
  std::filesystem::path path;
  std::string family;
  /// Its config.json, or the one that a GGUF file's metadata stands for.
  Param config;
  /// The most tokens that a sequence may have; 0 if there is no limit.
  size_t context_length = 0;
};

using Arrays = std::map<std::string, Array>;

/// A graph with its packed weights. It is immutable, and copies share everything.
class Model {
 public:
  struct Port {
    std::string name;
    /// As in "[tokens, 576]".
    std::string shape;
    size_t features = 0;
    bool integers = false;
    /// An input with a default.
    bool optional = false;
  };

  explicit Model(std::shared_ptr<const models::Compiled> compiled)
      : compiled_(std::move(compiled)) {}

  const std::string& name() const;
  const Origin& origin() const;
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  bool has_random_weights() const;
  /// Whether Session::step can run it.
  bool is_causal() const;
  /// Whether it is causal and has the output `logits`, so that only the last token's are needed.
  bool is_decoder() const;
  size_t weight_bytes() const;

  /// Seeded data for each input that has no default. A `batch` of 0 leaves that dimension out.
  Arrays random_inputs(size_t tokens, size_t batch = 0, uint64_t seed = 0) const;

  const models::Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const models::Compiled> compiled_;
};

Model load(const Target& target, const LoadOptions& options = {});

}  // namespace fuselet
