#pragma once

#include <filesystem>
#include <memory>

#include "fuselet/tensor.h"

namespace fuselet {

/// A file that is written whole or not at all: until `commit`, whatever was at the path stays.
/// A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Overwrites what was written first, as for a header that had to wait for the data.
  void rewrite_start(std::string_view bytes);
  /// Makes sure that the disk took it all. To replace several files together, flush each first.
  void flush();
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  /// Where it lies until it is committed. Both are empty for a device or a pipe.
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool named_ = false;
  int descriptor_ = -1;
};

/// A .npy file of any numeric type, order and byte order.
class NpyFile {
 public:
  explicit NpyFile(const std::filesystem::path& path);
  /// Valid while this object lives.
  const ConstTensor& tensor() const { return tensor_; }

 private:
  std::shared_ptr<const void> owner_;
  ConstTensor tensor_;
};

/// The header of a float32 .npy file. Its length does not depend on the shape.
std::string npy_header(const Dims& shape);
void write_npy(OutputFile& file, const Array& array);
void save_npy(const std::filesystem::path& path, const Array& array);

}  // namespace fuselet
