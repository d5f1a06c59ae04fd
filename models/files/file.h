#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace fuselet::models {

/// A regular file, mapped for reading.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  /// Stops counting a part of it against the process. It returns if it is read again.
  void release(std::string_view part) const;

 private:
  std::string_view bytes_;
};

/// Hands over a file or a pipe a part at a time.
void read_in_parts(const std::filesystem::path& path,
                   const std::function<void(std::string_view part)>& take);
/// All of a file or a pipe, which is refused if it is longer than `most_bytes`.
std::string read_file(const std::filesystem::path& path, size_t most_bytes);

/// Throws if the bytes are those of something that people often mistake for the file they need.
void refuse_lookalikes(std::string_view bytes);
void refuse_utf16(std::string_view text);

}  // namespace fuselet::models
