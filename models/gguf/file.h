#pragma once

#include <filesystem>

#include "fuselet/param.h"
#include "models/gguf/header.h"
#include "models/weights/named.h"

namespace fuselet::models {

/// By its name, or else by its first bytes.
bool is_gguf(const std::filesystem::path& path);

/// A GGUF file, with its other parts if it is split. Opening it reads only the headers.
class GgufFile {
 public:
  explicit GgufFile(const std::filesystem::path& path);

  std::vector<std::string> keys() const;
  /// The value of a key such as "tokenizer.ggml.tokens", decoded at each call; null if it is
  /// absent.
  Param find(const std::string& key) const;
  std::string architecture() const;

  const std::map<std::string, GgufTensor>& tensors() const { return header_.tensors; }
  /// The values of a short float32 tensor.
  Param::List numbers(const std::string& name) const;
  /// They keep the file mapped.
  std::shared_ptr<NamedWeights> weights(const std::string& prefix) const;

 private:
  void join_parts(size_t count);

  std::filesystem::path path_;
  /// The first part's metadata, and the tensors of all.
  GgufHeader header_;
};

}  // namespace fuselet::models
