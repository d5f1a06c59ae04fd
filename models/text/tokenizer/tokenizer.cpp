#include "fuselet/tokenizer.h"

#include <utility>

#include "models/boundary.h"
#include "models/checkpoint/hub.h"
#include "models/gguf/file.h"
#include "models/text/text_file.h"
#include "models/text/tokenizer/pipeline.h"
#include "models/text/tokenizer/unicode.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestText = size_t{1} << 30;

Tokenizer required(const fs::path& source) {
  require(!source.empty(), "a block has no tokenizer; give a model's folder or a GGUF file");
  std::optional<Tokenizer> tokenizer = Tokenizer::find(source);
  if (tokenizer) return *tokenizer;
  fail("{}: {}", source.string(),
       models::is_gguf(source) ? "this file has no tokenizer"
                               : "there is no tokenizer.json; transformers writes one with "
                                 "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)");
}

}  // namespace

Tokenizer::Tokenizer(const fs::path& source) : Tokenizer(required(source)) {}

std::optional<Tokenizer> Tokenizer::find(const fs::path& source) {
  return boundary([&]() -> std::optional<Tokenizer> {
    if (source.empty()) return std::nullopt;
    fs::path path = models::locate(source);
    if (is_directory(path)) {
      path /= "tokenizer.json";
      if (!exists(symlink_status(path))) return std::nullopt;
    }
    return at(path.string(), [&]() -> std::optional<Tokenizer> {
      require(path.extension() != ".yaml", "a block has no tokenizer");
      std::optional<text::Definition> definition =
          models::is_gguf(path) ? text::read_gguf_tokenizer(path) : text::read_tokenizer_json(path);
      if (!definition) return std::nullopt;
      return Tokenizer(std::make_shared<const text::Pipeline>(std::move(*definition)));
    });
  });
}

TokenIds Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return boundary([&] {
    require(text.size() <= kLongestText, "the text is longer than the limit of 1 GiB");
    text::require_utf8(text);
    TokenIds ids = options.add_special_tokens ? info().ids_before : TokenIds();
    pipeline_->encode(text, ids);
    if (options.add_special_tokens) {
      ids.insert(ids.end(), info().ids_after.begin(), info().ids_after.end());
    }
    return ids;
  });
}

std::string Tokenizer::decode(std::span<const int32_t> ids, const DecodeOptions& options) const {
  return boundary([&] {
    Detokenizer detokenizer(*this, options);
    std::string text;
    for (const int32_t id : ids) text += detokenizer.push(id);
    return text + detokenizer.finish();
  });
}

size_t Tokenizer::size() const { return pipeline_->vocabulary.size(); }

std::string_view Tokenizer::token(int32_t id) const {
  return size_t(id) < size() ? pipeline_->vocabulary[id] : "";
}

std::optional<int32_t> Tokenizer::id(std::string_view token) const {
  const auto added = pipeline_->added_ids.find(token);
  if (added != pipeline_->added_ids.end()) return added->second;
  const int32_t id = pipeline_->vocabulary.find(token);
  return id != text::kNoToken ? std::optional(id) : std::nullopt;
}

const TokenizerInfo& Tokenizer::info() const { return pipeline_->info; }

std::string Detokenizer::push(int32_t id) {
  const text::Pipeline& pipeline = *tokenizer_.pipeline_;
  const std::string_view token = tokenizer_.token(id);
  if (token.empty() || (options_.skip_special_tokens && pipeline.special[id])) return "";
  unfinished_ += pipeline.decoder(token, std::exchange(first_, false));
  return text::take_whole_chars(unfinished_, true);
}

std::string Detokenizer::finish() { return text::take_whole_chars(unfinished_, false); }

}  // namespace fuselet
