#include "models/checkpoint/hub.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "models/files/file.h"
#include "ops/support.h"

namespace fuselet::models {
namespace {

namespace fs = std::filesystem;

/// As huggingface_hub finds it.
fs::path cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "/hub"},
      {"XDG_CACHE_HOME", "/huggingface/hub"}};
  std::string folder = "~/.cache/huggingface/hub";
  for (const auto& [variable, below] : kPlaces) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    folder = std::string(value) + below;
    break;
  }
  const char* home = std::getenv("HOME");
  return folder.starts_with("~/") && home != nullptr ? home + folder.substr(1) : folder;
}

/// Safe in a path and in a shell command.
bool is_plain(std::string_view word) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
  return !word.empty() && word[0] != '.' && word[0] != '-' &&
         word.find_first_not_of(kLetters) == std::string_view::npos;
}

}  // namespace

std::optional<HubName> HubName::parse(const fs::path& path) {
  std::error_code unreadable;
  if (fs::exists(fs::symlink_status(path, unreadable))) return std::nullopt;
  HubName name;
  size_t count = 0;
  for (const fs::path& item : path) {
    std::string part = item.string();
    if (const size_t at = part.find('@'); at != std::string::npos && count < 2) {
      name.revision = part.substr(at + 1);
      part.resize(at);
    }
    if (!is_plain(part) || !is_plain(name.revision)) return std::nullopt;
    if (count++ < 2) {
      name.repository += (count == 2 ? "/" : "") + part;
    } else {
      name.file /= part;
    }
  }
  const bool names_a_file = std::ranges::count(
      std::array{".yaml", ".yml", ".json", ".safetensors", ".gguf", ".npy"}, path.extension());
  const bool fits = count > 2 ? path.extension() == ".gguf" : count > 0 && !names_a_file;
  return fits ? std::optional(name) : std::nullopt;
}

fs::path HubName::in(const fs::path& cache) const {
  std::string folder = repository;
  if (const size_t slash = folder.find('/'); slash != std::string::npos) {
    folder.replace(slash, 1, "--");
  }
  const fs::path root = cache / ("models--" + folder);
  std::string commit = revision;
  if (fs::is_regular_file(root / "refs" / revision)) {
    commit = read_file(root / "refs" / revision, 256);
    commit.erase(commit.find_last_not_of(" \r\n") + 1);
    require(is_plain(commit), "{}: this is damaged", (root / "refs" / revision).string());
  }
  return file.empty() ? root / "snapshots" / commit : root / "snapshots" / commit / file;
}

std::string HubName::download_command() const {
  return fmt::format("hf download {}{}{}", repository, file.empty() ? "" : " " + file.string(),
                     revision == "main" ? "" : " --revision " + revision);
}

fs::path locate(const fs::path& path) {
  const auto name = HubName::parse(path);
  if (!name) return path;
  const fs::path cache = cache_folder();
  fs::path found = name->in(cache);
  require(fs::exists(found),
          "{}: there is no such file or folder, and no such model in {}; if it is on the Hugging "
          "Face Hub, run: {}",
          path.string(), cache.string(), name->download_command());
  return found;
}

}  // namespace fuselet::models
