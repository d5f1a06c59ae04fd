#include "models/gguf/header.h"

#include <algorithm>
#include <bit>

#include "runtime/messages.h"

namespace fuselet::models {
namespace {

constexpr size_t kMostGgufEntries = size_t{1} << 20;
constexpr size_t kMostGgufItems = size_t{1} << 22;
constexpr size_t kDeepestGgufList = 8;

/// A type that we read.
struct TensorType {
  uint32_t id;
  ops::Format format;
};
constexpr TensorType kTypes[] = {
    {0, ops::Format::f32},   {1, ops::Format::f16},  {30, ops::Format::bf16},
    {8, ops::Format::q8_0},  {2, ops::Format::q4_0}, {3, ops::Format::q4_1},
    {6, ops::Format::q5_0},  {7, ops::Format::q5_1}, {12, ops::Format::q4_k},
    {13, ops::Format::q5_k}, {14, ops::Format::q6_k}};

// By number. The empty ones were withdrawn.
constexpr std::string_view kTypeNames[] = {
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",      "",       "Q5_0", "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",  "Q6_K",   "Q8_K", "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8",   "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "",      "",       "",     "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4"};

const TensorType* find_type(uint32_t id) {
  const TensorType* type = std::ranges::find(kTypes, id, &TensorType::id);
  return type != std::end(kTypes) ? type : nullptr;
}

class GgufReader {
 public:
  explicit GgufReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(size_t size) {
    require(size <= rest_.size(),
            "the file is damaged or cut off in its header; download it again");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T number() {
    T value{};
    take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  std::string_view text() { return take(number<uint64_t>()); }

  /// Reads a value after the number of its type. Unless `keep`, text and lists are only checked.
  Param tagged(bool keep) { return value(number<uint32_t>(), keep, 0); }

 private:
  Param value(uint32_t type, bool keep, size_t depth) {
    switch (type) {
      case 0: return number<uint8_t>();
      case 1: return number<int8_t>();
      case 2: return number<uint16_t>();
      case 3: return number<int16_t>();
      case 4: return number<uint32_t>();
      case 5: return number<int32_t>();
      case 6: return number<float>();
      case 7: return number<uint8_t>() != 0;
      case 8: {
        const std::string_view bytes = text();
        return keep ? Param(std::string(bytes)) : Param();
      }
      case 9: return list(keep, depth + 1);
      case 10: return number<uint64_t>();
      case 11: return number<int64_t>();
      case 12: return number<double>();
      default: fail("the file is damaged: there is no type of value {}", type);
    }
  }

  Param list(bool keep, size_t depth) {
    const auto type = number<uint32_t>();
    const auto count = number<uint64_t>();
    require(count <= kMostGgufItems - items_ && depth <= kDeepestGgufList,
            "a file's lists are limited to {} items, nested {} deep", kMostGgufItems,
            kDeepestGgufList);
    items_ += count;
    Param::List items;
    if (keep) items.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      Param item = value(type, keep, depth);
      if (keep) items.push_back(std::move(item));
    }
    return items;
  }

  std::string_view rest_;
  size_t items_ = 0;
};

void read_version(GgufReader& reader) {
  require(reader.rest().starts_with("GGUF"), "this is not a GGUF file");
  reader.take(4);
  const auto version = reader.number<uint32_t>();
  require(version == 0 || (version & 0xFFFF) != 0,
          "this GGUF file is big-endian, which fuselet does not read");
  require(version == 2 || version == 3, "this is version {} of GGUF, but fuselet reads 2 and 3",
          version);
}

/// Where a tensor lies in the data.
struct Placement {
  uint64_t offset = 0;
  size_t size = 0;
  GgufTensor* tensor = nullptr;
};

Placement read_tensor(GgufReader& reader, GgufTensor& tensor, size_t alignment) {
  const auto rank = reader.number<uint32_t>();
  require(rank <= 4, "it has {} dimensions, but may have at most 4", rank);
  std::array<size_t, 4> sizes{};
  for (size_t axis = rank; axis-- > 0;) sizes[axis] = reader.number<uint64_t>();
  tensor.shape = Dims(std::span(sizes).first(rank));
  tensor.type = reader.number<uint32_t>();
  const auto offset = reader.number<uint64_t>();
  require(offset % alignment == 0, "its offset is not a multiple of {}", alignment);
  const TensorType* type = find_type(tensor.type);
  if (type == nullptr) return {offset, 0, &tensor};
  if (!is_quantized(type->format)) {
    return {offset, checked_product(tensor.shape.count(), size_of(DType(type->format))), &tensor};
  }
  require(rank > 0 && tensor.shape.count() > 0, "it is {}, but has no rows", tensor.type_name());
  const ops::QuantizedMatrix blocks = tensor.weight().quantized();
  return {offset, checked_product(blocks.rows, blocks.row_bytes()), &tensor};
}

void place_tensors(std::vector<Placement>& placements, std::string_view data) {
  std::ranges::sort(placements, {},
                    [](const Placement& at) { return std::pair(at.offset, at.size); });
  size_t end = 0;
  for (const auto& [offset, size, tensor] : placements) {
    require(offset >= end, "the file is damaged: its tensors overlap");
    require(offset <= data.size() && size <= data.size() - offset,
            "the file is cut off: its tensors end beyond it; download it again");
    tensor->bytes = data.substr(offset, size);
    end = offset + size;
  }
}

}  // namespace

std::string GgufTensor::type_name() const {
  const bool named = type < std::size(kTypeNames) && !kTypeNames[type].empty();
  return named ? std::string(kTypeNames[type]) : fmt::format("of type {}", type);
}

runtime::StoredWeight GgufTensor::weight() const {
  const TensorType* known = find_type(type);
  if (known == nullptr) {
    std::string names;
    for (const TensorType& other : kTypes) names += fmt::format(" {}", kTypeNames[other.id]);
    fail("it is {}, which fuselet does not implement; it reads{}", type_name(), names);
  }
  if (!is_quantized(known->format)) return {ConstTensor(bytes.data(), DType(known->format), shape)};
  return {.tensor = ConstTensor(bytes.data(), DType::u8, shape), .blocks = known->format};
}

Param GgufHeader::find(const std::string& key) const {
  const auto found = metadata.find(key);
  return found != metadata.end() ? GgufReader(found->second).tagged(true) : Param();
}

GgufHeader parse_gguf(std::string_view file) {
  refuse_lookalikes(file);
  GgufReader reader(file);
  read_version(reader);
  const auto tensors = reader.number<uint64_t>();
  const auto keys = reader.number<uint64_t>();
  require(tensors <= kMostGgufEntries && keys <= kMostGgufEntries,
          "the file is damaged: it claims {} tensors and {} keys", tensors, keys);

  GgufHeader header;
  for (size_t i = 0; i < keys; ++i) {
    const std::string key(reader.text());
    const std::string_view rest = reader.rest();
    about(fmt::format("the key '{:.100}'", key), [&] {
      reader.tagged(false);
      const std::string_view value = rest.substr(0, rest.size() - reader.rest().size());
      require(header.metadata.emplace(key, value).second, "it appears twice");
    });
  }
  const size_t alignment = about("general.alignment", [&] {
    const Param given = header.find("general.alignment");
    const size_t size = given.is_null() ? 32 : given.size();
    require(std::has_single_bit(size), "{} is not a power of two", size);
    return size;
  });

  std::vector<Placement> placements;
  for (size_t i = 0; i < tensors; ++i) {
    const std::string name(reader.text());
    about(fmt::format("the tensor '{:.100}'", name), [&] {
      const auto [entry, added] = header.tensors.emplace(name, GgufTensor());
      require(added, "it appears twice");
      placements.push_back(read_tensor(reader, entry->second, alignment));
    });
  }
  const size_t start = round_up(file.size() - reader.rest().size(), alignment);
  place_tensors(placements, file.substr(std::min(start, file.size())));
  return header;
}

}  // namespace fuselet::models
