#include "models/files/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "fuselet/files.h"
#include "models/files/file.h"
#include "runtime/messages.h"

namespace fuselet {
namespace models {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// What follows `'key':` in the header, which is a Python dict.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": ", colon);
  require(start != std::string_view::npos, "the .npy header has no '{}'", key);
  return header.substr(start);
}

DType parse_dtype(std::string_view descr) {
  static constexpr std::array kCodes{"f4", "f2", "",   "f8", "i1", "i2",
                                     "i4", "i8", "u1", "u2", "u4", "u8"};
  const std::string_view code = descr.empty() ? "?" : descr.substr(1);
  if (code == "b1") return DType::u8;
  const auto* known = std::ranges::find(kCodes, code);
  require(known != kCodes.end() && !code.empty(),
          "the array holds '{}', but must hold real numbers; convert it with astype('float32')",
          descr);
  return DType(known - kCodes.begin());
}

std::vector<size_t> parse_shape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "the .npy header's shape is damaged");
  text = text.substr(0, text.find(')'));
  std::vector<size_t> sizes;
  for (size_t at = 0; (at = text.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), sizes.emplace_back());
    require(error == std::errc(), "the .npy header's shape is damaged");
    at = end - text.data();
  }
  return sizes;
}

}  // namespace

NpyContents parse_npy(std::string_view bytes) {
  refuse_lookalikes(bytes);
  require(bytes.starts_with(kMagic), "this is not a .npy file; write one with numpy.save");
  require(bytes.size() >= 12, "the file is cut off in its header");
  require(bytes[6] >= 1 && bytes[6] <= 3, "version {} of .npy is not known", int(bytes[6]));
  const size_t header_start = bytes[6] == 1 ? 10 : 12;
  size_t header_size = 0;
  std::memcpy(&header_size, &bytes[8], header_start - 8);
  require(header_start + header_size <= bytes.size(), "the file is cut off in its header");
  const std::string_view header = bytes.substr(header_start, header_size);
  const std::string_view data = bytes.substr(header_start + header_size);

  std::string_view descr = field(header, "descr");
  require(descr[0] != '[', "the array has named fields, but must hold plain numbers");
  descr = descr.substr(1, descr.find(descr[0], 1) - 1);
  std::vector<size_t> sizes = parse_shape(field(header, "shape"));
  ConstTensor tensor(data.data(), parse_dtype(descr), Dims(sizes));
  if (field(header, "fortran_order").starts_with("True")) {
    std::ranges::reverse(sizes);
    const Dims strides = Dims(sizes).dense_strides();
    std::reverse_copy(strides.begin(), strides.end(), sizes.begin());
    tensor.strides = Dims(sizes);
  }
  const size_t needed = tensor.shape.count() * size_of(tensor.dtype);
  require(data.size() >= needed, "the file is cut off: shape {} needs {} bytes, and there are {}",
          tensor.shape.text(), needed, data.size());
  require(data.size() == needed,
          "there are {} more bytes after the array; save one array to a file",
          data.size() - needed);
  return {tensor, descr[0] == '>'};
}

}  // namespace models

NpyFile::NpyFile(const std::filesystem::path& path) {
  const auto file = std::make_shared<models::MappedFile>(path);
  const auto contents = at(path.string(), [&] { return models::parse_npy(file->bytes()); });
  owner_ = file;
  tensor_ = contents.tensor;
  if (!contents.big_endian) return;
  const auto size = ptrdiff_t(size_of(tensor_.dtype));
  const auto swapped = std::make_shared<std::string>(static_cast<const char*>(tensor_.data),
                                                     tensor_.shape.count() * size);
  for (auto at = swapped->begin(); at != swapped->end(); at += size) std::reverse(at, at + size);
  owner_ = swapped;
  tensor_.data = swapped->data();
}

std::string npy_header(const Dims& shape) {
  constexpr size_t kDictBytes = 192 - 10;
  const std::string dict =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                  fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
  return fmt::format("{}\1{}{}{}{:<{}}\n", models::kMagic, '\0', char(kDictBytes), '\0', dict,
                     kDictBytes - 1);
}

void write_npy(OutputFile& file, const Array& array) {
  file.write(npy_header(array.shape));
  file.write(
      {reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float)});
}

void save_npy(const std::filesystem::path& path, const Array& array) {
  OutputFile file(path);
  write_npy(file, array);
  file.commit();
}

}  // namespace fuselet
