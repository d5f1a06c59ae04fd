#include <fmt/core.h>

#include "models/gguf/file.h"
#include "tests/models/fixtures/fixture.h"

namespace fuselet::test {
namespace {

namespace fs = std::filesystem;

template <class... Numbers>
std::string bytes_of(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof(numbers)) + ...);
}

std::string text_of(const std::string& text) { return bytes_of(uint64_t(text.size())) + text; }

/// The llama fixture, with `bytes` written so far after the start of `anchor`.
std::string patched(const std::string& anchor, size_t offset, const std::string& bytes) {
  std::string file = read_file(Fixture("llama").folder / "model.gguf");
  return file.replace(file.find(anchor) + offset, bytes.size(), bytes);
}

fs::path part_of(const fs::path& folder, int index) {
  return folder / fmt::format("model-{:05}-of-00003.gguf", index);
}

TEST(Gguf, EachDecoderFamilyMatchesTransformers) {
  for (const char* name : {"llama", "qwen2", "qwen3", "gemma2", "gemma3_text", "phi3", "gpt2"}) {
    SCOPED_TRACE(name);
    const Fixture fixture(name);
    const Model model = load(fixture.folder / "model.gguf");
    fixture.expect_match(model);
    EXPECT_EQ(model.origin().context_length, load(fixture.folder).origin().context_length);
  }
}

TEST(Gguf, ItIsKnownWithoutItsExtension) {
  const Fixture fixture("llama");
  const TemporaryFolder folder;
  fixture.expect_match(load(folder.write("blob", read_file(fixture.folder / "model.gguf"))));
}

TEST(Gguf, ASplitModelOpensFromAnyPart) {
  const Fixture fixture("llama_split");
  for (const int index : {1, 2, 3}) fixture.expect_match(load(part_of(fixture.folder, index)));

  const TemporaryFolder folder;
  const fs::path first = part_of(folder.path(), 1);
  copy_file(part_of(fixture.folder, 1), first);
  EXPECT_REFUSED(load(first), "model-00002-of-00003.gguf is missing");
  copy_file(part_of(fixture.folder, 3), part_of(folder.path(), 2));
  EXPECT_REFUSED(load(first), "is not the part that its name says");
  EXPECT_REFUSED(load(folder.write("renamed.gguf", read_file(first))),
                 "its name must end in -00001-of-00003.gguf");
}

TEST(Gguf, MetadataOfEveryTypeIsRead) {
  const std::pair<std::string, Param> values[] = {
      {bytes_of(0U, uint8_t{200}), 200},
      {bytes_of(1U, int8_t{-2}), -2},
      {bytes_of(2U, uint16_t{60000}), 60000},
      {bytes_of(3U, int16_t{-300}), -300},
      {bytes_of(4U, 4'000'000'000U), 4e9},
      {bytes_of(5U, -70000), -70000},
      {bytes_of(6U, 0.5F), 0.5},
      {bytes_of(7U, true), true},
      {bytes_of(8U) + text_of("ü"), "ü"},
      {bytes_of(9U, 9U, uint64_t{1}, 8U, uint64_t{2}) + text_of("a") + text_of(""),
       Param::List(1, Param::List{"a", ""})},
      {bytes_of(10U, uint64_t{1} << 40), 0x1p40},
      {bytes_of(11U, int64_t{-5}), -5},
      {bytes_of(12U, 0.1), 0.1}};
  std::string bytes = "GGUF" + bytes_of(3U, uint64_t{0}, uint64_t(std::size(values)));
  for (size_t i = 0; i < std::size(values); ++i) {
    bytes += text_of(std::to_string(i)) + values[i].first;
  }
  const TemporaryFolder folder;
  const models::GgufFile file(folder.write("keys.gguf", bytes));
  for (size_t i = 0; i < std::size(values); ++i) {
    EXPECT_EQ(file.find(std::to_string(i)), values[i].second) << i;
  }
  EXPECT_TRUE(file.find("absent").is_null());
}

TEST(Gguf, FalseClaimsAndUnknownPartsAreRefusedByName) {
  const std::string up = "blk.0.ffn_up.weight";
  const size_t rank = up.size();
  const size_t type = rank + 20;
  const std::string key = "general.architecture";
  const std::string keyed = "GGUF" + bytes_of(3U, uint64_t{0}, uint64_t{1});
  const std::array<std::string, 2> cases[] = {
      {"", "this is not a GGUF file"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"},
      {patched("GGUF", 4, bytes_of(1U)), "version 1 of GGUF"},
      {patched("GGUF", 4, bytes_of(3U << 24)), "big-endian"},
      {patched("GGUF", 8, bytes_of(uint64_t{1} << 60)), "it claims 1152921504606846976 tensors"},
      {patched(key, key.size(), bytes_of(13U)), "no type of value 13"},
      {patched(key, key.size() + 4, bytes_of(~uint64_t{0})), "cut off in its header"},
      {patched(key, key.size() + 12, "mamba"), "general.architecture is 'mamba', which fuselet"},
      {patched(key, 0, "x"), "it names no general.architecture"},
      {patched("llama.block_count", 6, "x"), "num_hidden_layers is missing"},
      {keyed + text_of("a") + bytes_of(9U, 0U, uint64_t{1} << 40), "lists are limited"},
      {keyed + text_of("general.alignment") + bytes_of(4U, 0U), "0 is not a power of two"},
      {keyed + text_of(key) + bytes_of(8U) + text_of("bert"), "GGUF files of the family bert"},
      {patched(up, 4, "1"), "'blk.1.ffn_up.weight': it appears twice"},
      {patched(up, 10, "xx"), "it has the tensor 'blk.0.ffn_xx.weight', which fuselet does not"},
      {patched(up, rank, bytes_of(5U)), "it has 5 dimensions"},
      {patched(up, rank + 4, bytes_of(uint64_t{1} << 62)), "too large"},
      {patched(up, rank + 4, bytes_of(uint64_t{8})), "is [20, 8], but the graph needs [20, 16]"},
      {patched(up, type, bytes_of(10U)), "it is Q2_K, which fuselet does not implement"},
      {patched(up, type, bytes_of(999U)), "it is of type 999"},
      {patched(up, type + 4, bytes_of(uint64_t{8})), "its offset is not a multiple of 32"},
      {patched(up, type + 4, bytes_of(uint64_t{0})), "its tensors overlap"},
      {patched(up, type + 4, bytes_of(~uint64_t{31})), "the file is cut off"}};
  const TemporaryFolder folder;
  for (const auto& item : cases) EXPECT_REFUSED(load(folder.write("bad.gguf", item[0])), item[1]);
}

TEST(Gguf, AFileCutOffAnywhereIsRefused) {
  const std::string file = read_file(Fixture("llama").folder / "model.gguf");
  for (size_t size = 4; size < file.size(); size += size < 2000 ? 1 : 97) {
    // A copy, so that a sanitizer sees any read beyond it.
    const std::vector<char> start(file.data(), file.data() + size);
    EXPECT_REFUSED(models::parse_gguf({start.data(), size}), "cut off") << size;
  }
}

}  // namespace
}  // namespace fuselet::test
