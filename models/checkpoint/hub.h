#pragma once

#include <filesystem>

namespace fuselet::models {

/// The path itself, unless nothing is there and it reads as a Hub name: "org/name",
/// "org/name@revision" or "org/name/file.gguf". That is found in the Hugging Face cache, or refused
/// with the command that downloads it.
std::filesystem::path locate(const std::filesystem::path& path);

}  // namespace fuselet::models
