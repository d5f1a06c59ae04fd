// Tiny model folders with random weights and a tokenizer.
#pragma once

#include <fmt/format.h>

#include "fuselet/model.h"
#include "tests/support/support.h"

namespace fuselet::test {

/// SentencePiece-style: <unk>, <s>, </s>, the 256 bytes, and then 259 "▁", "a", "b", "ab", "▁ab".
inline constexpr size_t kTinyVocabulary = 264;
inline std::string tiny_tokenizer() {
  std::string bytes;
  for (int i = 0; i < 256; ++i) bytes += fmt::format(R"("<0x{:02X}>": {}, )", i, i + 3);
  return R"({
    "added_tokens": [{"id": 1, "content": "<s>", "special": true},
                     {"id": 2, "content": "</s>", "special": true}],
    "normalizer": null,
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
    "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
    "model": {"type": "BPE", "byte_fallback": true, "merges": ["a b", "▁ ab"],
              "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, )" +
         bytes + R"("▁": 259, "a": 260, "b": 261, "ab": 262, "▁ab": 263}}})";
}

/// A model of width 16 with one layer. `settings` are more entries for its config.json.
class TinyModel : public TemporaryFolder {
 public:
  explicit TinyModel(const std::string& type, const std::string& settings = "",
                     size_t context = 600, uint32_t seed = 0)
      : seed_(seed) {
    write("tokenizer.json", tiny_tokenizer());
    write("config.json",
          fmt::format(R"({{"model_type": "{}", "vocab_size": {}, "hidden_size": 16, {}
                          "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2,
                          "num_key_value_heads": 2, "max_position_embeddings": {}}})",
                      type, kTinyVocabulary, settings, context));
    type == "bert" ? add_encoder(context) : add_decoder();
    header_[0] = '{';
    const uint64_t size = header_.append("}").size();
    write("model.safetensors",
          std::string(reinterpret_cast<const char*>(&size), sizeof size) + header_ + data_);
  }

  Model load() const { return fuselet::load(path()); }

 private:
  void add(const std::string& name, const Dims& shape) {
    const Array array = random_array(shape, ++seed_, 0.5F);
    const size_t start = data_.size();
    data_.append(reinterpret_cast<const char*>(array.values.data()), 4 * array.values.size());
    header_ += fmt::format(R"(,"{}": {{"dtype": "F32", "shape": {}, "data_offsets": [{}, {}]}})",
                           name, shape.text(), start, data_.size());
  }

  void add_decoder() {
    for (const char* name : {"embed_tokens", "lm_head"}) {
      add(fmt::format("{}.weight", name), {kTinyVocabulary, 16});
    }
    for (const char* name :
         {"norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"}) {
      add(fmt::format("{}.weight", name), {16});
    }
    for (const char* name : {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate",
                             "mlp.up", "mlp.down"}) {
      add(fmt::format("layers.0.{}_proj.weight", name), {16, 16});
    }
  }

  void add_encoder(size_t context) {
    add("embeddings.word_embeddings.weight", {kTinyVocabulary, 16});
    add("embeddings.position_embeddings.weight", {context, 16});
    add("embeddings.token_type_embeddings.weight", {2, 16});
    const auto with_bias = [&](const std::string& name, const Dims& shape) {
      add(name + ".weight", shape);
      add(name + ".bias", {16});
    };
    with_bias("embeddings.LayerNorm", {16});
    for (const std::string name :
         {"attention.self.query", "attention.self.key", "attention.self.value",
          "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense",
          "output.dense", "output.LayerNorm"}) {
      with_bias("encoder.layer.0." + name, name.ends_with("Norm") ? Dims{16} : Dims{16, 16});
    }
  }

  uint32_t seed_;
  std::string header_;
  std::string data_;
};

}  // namespace fuselet::test
