// Whole models: a Hugging Face folder or a GGUF file, run through a family.
#pragma once

#include "models/loader.h"
#include "models/weights/named.h"

namespace fuselet::models {

bool is_checkpoint(const std::filesystem::path& path);

/// If `weights` is not null, it stands in for those of a folder.
Blueprint read_checkpoint(const std::filesystem::path& path, const LoadOptions& options,
                          std::shared_ptr<NamedWeights> weights);

}  // namespace fuselet::models
