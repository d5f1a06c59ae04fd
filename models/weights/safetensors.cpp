#include "models/weights/safetensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "models/files/file.h"
#include "models/files/json.h"
#include "runtime/messages.h"

namespace fuselet::models {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestHeader = 100'000'000;

std::vector<size_t> whole_numbers(const Param& list) {
  std::vector<size_t> numbers;
  for (const Param& item : list.list()) {
    const double number = item.number();
    require(number >= 0 && number < 0x1p53 && number == std::floor(number), "{} is not a size",
            number);
    numbers.push_back(size_t(number));
  }
  return numbers;
}

void add_file(NamedWeights& weights, const fs::path& path) {
  const auto file = std::make_shared<MappedFile>(path);
  at(path.string(), [&] {
    for (const auto& [name, entry] : parse_safetensors(file->bytes())) {
      const auto read = [entry = entry] { return runtime::StoredWeight{entry.tensor()}; };
      weights.add(name, read, file, entry.bytes);
    }
  });
}

std::set<fs::path> shards_of(const fs::path& index) {
  return at(index.string(), [&] {
    const Param files = read_json(index).find("weight_map");
    require(files.is_map(), "it has no 'weight_map', so it is not an index of safetensors files");
    std::set<fs::path> shards;
    for (const auto& [name, file] : files.map()) {
      const fs::path shard = file.text();
      require(shard.is_relative() && std::ranges::count(shard, fs::path("..")) == 0,
              "it names '{}', which is outside its folder", file.text());
      shards.insert(index.parent_path() / shard);
    }
    return shards;
  });
}

fs::path weights_in(const fs::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(fs::symlink_status(folder / name))) return folder / name;
  }
  const bool pickled = fs::exists(folder / "pytorch_model.bin") ||
                       fs::exists(folder / "pytorch_model.bin.index.json");
  throw LocatedError(fmt::format(
      "{}: there is no model.safetensors or model.safetensors.index.json{}", folder.string(),
      pickled ? "; pytorch_model.bin is a pickle, which fuselet does not read: save the model "
                "again with save_pretrained"
              : ""));
}

}  // namespace

ConstTensor SafetensorsEntry::tensor() const {
  static constexpr std::array kNames{"F32", "F16", "BF16", "F64"};
  const auto* name = std::ranges::find(kNames, dtype);
  require(name != kNames.end(), "it is {}, but must be F32, F16, BF16 or F64", dtype);
  const ConstTensor tensor(bytes.data(), DType(name - kNames.begin()), Dims(shape));
  require(tensor.shape.count() * size_of(tensor.dtype) == bytes.size(),
          "it has {} bytes, which does not fit {} {}", bytes.size(), dtype, tensor.shape.text());
  return tensor;
}

std::map<std::string, SafetensorsEntry> parse_safetensors(std::string_view file) {
  refuse_lookalikes(file);
  require(file.size() > 8, "the file is cut off: it has only {} bytes", file.size());
  uint64_t header_size = 0;
  std::memcpy(&header_size, file.data(), 8);
  require(file[8] == '{' && header_size <= kLongestHeader, "this is not a safetensors file");
  require(header_size <= file.size() - 8, "the file is cut off in its header; download it again");
  const std::string_view data = file.substr(8 + header_size);

  std::map<std::string, SafetensorsEntry> entries;
  std::vector<std::vector<size_t>> ranges;
  const Param header = parse_json(file.substr(8, header_size));
  for (const auto& item : header.map()) {
    if (item.first == "__metadata__") continue;
    about(fmt::format("the tensor '{}'", item.first), [&] {
      const auto& range = ranges.emplace_back(whole_numbers(item.second.find("data_offsets")));
      require(range.size() == 2 && range[0] <= range[1], "its data_offsets are damaged");
      entries[item.first] = {item.second.find("dtype").text(),
                             whole_numbers(item.second.find("shape")),
                             data.substr(std::min(range[0], data.size()), range[1] - range[0])};
    });
  }
  std::ranges::sort(ranges);
  size_t end = 0;
  for (const auto& range : ranges) {
    require(range[0] == end, "the file is damaged: its tensors overlap or leave a gap");
    end = range[1];
  }
  require(end <= data.size(),
          "the file is cut off: {} of its {} bytes are there; download it again", file.size(),
          8 + header_size + end);
  require(end == data.size(), "the file is damaged: {} bytes follow its last tensor",
          data.size() - end);
  return entries;
}

std::shared_ptr<NamedWeights> open_safetensors(const fs::path& path, const std::string& prefix) {
  const fs::path file = fs::is_directory(path) ? weights_in(path) : path;
  auto weights = std::make_shared<NamedWeights>(file.string(), prefix);
  for (const fs::path& shard : file.extension() == ".json" ? shards_of(file) : std::set{file}) {
    add_file(*weights, shard);
  }
  return weights;
}

}  // namespace fuselet::models
