#include "models/gguf/file.h"

#include <cstring>

#include "runtime/messages.h"

namespace fuselet::models {
namespace {

namespace fs = std::filesystem;

GgufHeader open_part(const fs::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  GgufHeader header = at(path.string(), [&] { return parse_gguf(file->bytes()); });
  header.file = file;
  for (auto& [name, tensor] : header.tensors) tensor.file = file;
  file->release(file->bytes());
  return header;
}

}  // namespace

bool is_gguf(const fs::path& path) {
  std::error_code unreadable;
  return path.extension() == ".gguf" ||
         (fs::is_regular_file(path, unreadable) && MappedFile(path).bytes().starts_with("GGUF"));
}

GgufFile::GgufFile(const fs::path& path) : path_(path), header_(open_part(path)) {
  at(path.string(), [&] {
    const Param count = find("split.count");
    if (!count.is_null() && count.size() > 1) join_parts(count.size());
  });
}

void GgufFile::join_parts(size_t count) {
  const auto ending = [&](size_t index) {
    return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
  };
  const size_t given = about("split.no", [&] { return find("split.no").size(); });
  std::string stem = path_.string();
  require(stem.ends_with(ending(given)), "this is part {} of {}, so its name must end in {}",
          given + 1, count, ending(given));
  stem.resize(stem.size() - ending(given).size());

  for (size_t index = 0; index < count; ++index) {
    const fs::path path = stem + ending(index);
    require(fs::exists(path), "the model is split in {}, and {} is missing", count, path.string());
    GgufHeader part = open_part(path);
    require(part.find("split.no") == index && part.find("split.count") == count,
            "{} is not the part that its name says", path.string());
    if (index == 0) {
      header_ = std::move(part);
      continue;
    }
    header_.tensors.merge(part.tensors);
    if (!part.tensors.empty()) fail("the tensor '{}' appears twice", part.tensors.begin()->first);
  }
  const Param total = find("split.tensors.count");
  require(total.is_null() || total == header_.tensors.size(),
          "its parts hold {} tensors, but should hold {}", header_.tensors.size(), total.show());
}

std::vector<std::string> GgufFile::keys() const {
  std::vector<std::string> keys;
  keys.reserve(header_.metadata.size());
  for (const auto& [key, bytes] : header_.metadata) keys.push_back(key);
  return keys;
}

Param GgufFile::find(const std::string& key) const { return header_.find(key); }

std::string GgufFile::architecture() const {
  const Param name = find("general.architecture");
  require(name.is_text(), "it names no general.architecture");
  return name.text();
}

Param::List GgufFile::numbers(const std::string& name) const {
  constexpr size_t kMost = 1 << 16;
  const GgufTensor& tensor = header_.tensors.at(name);
  require(tensor.type_name() == "F32" && tensor.shape.count() <= kMost,
          "the tensor '{}' must be F32, with at most {} values", name, kMost);
  std::vector<float> values(tensor.shape.count());
  if (!values.empty()) std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  return {values.begin(), values.end()};
}

std::shared_ptr<NamedWeights> GgufFile::weights(const std::string& prefix) const {
  auto weights = std::make_shared<NamedWeights>(path_.string(), prefix);
  for (const auto& [name, tensor] : header_.tensors) {
    weights->add(name, [tensor = tensor] { return tensor.weight(); }, tensor.file, tensor.bytes);
  }
  return weights;
}

}  // namespace fuselet::models
