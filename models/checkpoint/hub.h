#pragma once

#include <filesystem>
#include <optional>

namespace fuselet::models {

/// "org/name", "org/name@revision" or "org/name/file.gguf".
struct HubName {
  std::string repository;
  std::string revision = "main";
  std::filesystem::path file;

  /// Nothing if something is at that path, or if it reads as no such name.
  static std::optional<HubName> parse(const std::filesystem::path& path);
  /// Where a Hugging Face cache keeps it.
  std::filesystem::path in(const std::filesystem::path& cache) const;
  std::string download_command() const;
};

/// The path itself, unless it is a Hub name. That is found in the Hugging Face cache, or refused
/// with the command that downloads it.
std::filesystem::path locate(const std::filesystem::path& path);

}  // namespace fuselet::models
