#include "fuselet/files.h"
#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

namespace fs = std::filesystem;

template <class T>
std::string raw_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string with_header(const std::string& header, const std::string& data) {
  return raw_bytes<uint64_t>({header.size()}) + header + data;
}

/// A safetensors file of one tensor.
std::string lone_tensor(const std::string& name, const std::string& dtype, const std::string& shape,
                        const std::string& data, size_t padding = 0) {
  return with_header(
      fmt::format(R"({{"__metadata__":{{"format":"pt"}},"{}":{{"dtype":"{}","shape":{},)"
                  R"("data_offsets":[0,{}]}}}}{})",
                  name, dtype, shape, data.size(), std::string(padding, ' ')),
      data);
}

class WeightFiles : public ::testing::Test {
 protected:
  /// x · wᵀ for an x of [1, 10], through the node on line 3.
  static std::vector<float> product(const LoadOptions& options, const std::string& extra = "") {
    const Target block = yaml(
        "inputs: {x: 2}\nnodes:\n  y: {op: linear, in: x, out: 3, "
        "weight: proj.weight" +
        extra + "}\noutputs: y");
    return run_once(load(block, options), {{"x", array_of({1, 2}, {1, 10})}}).at("y").values;
  }
  std::vector<float> product_from(const std::string& file, const std::string& extra = "") const {
    return product({.weights = folder.write("w.safetensors", file)}, extra);
  }

  TemporaryFolder folder;
  std::vector<float> values{1, 2, -1, 0.5, 0, 4};
  std::string good = lone_tensor("proj.weight", "F32", "[3,2]", raw_bytes(values));
  std::vector<float> expected{21, 4, 40};
};

TEST_F(WeightFiles, HaveTheSameValuesInEveryTypeAndAtEveryAlignment) {
  const std::pair<const char*, std::string> types[] = {
      {"F32", raw_bytes(values)},
      {"F64", raw_bytes<double>({1, 2, -1, 0.5, 0, 4})},
      {"F16", raw_bytes<uint16_t>({0x3C00, 0x4000, 0xBC00, 0x3800, 0, 0x4400})},
      {"BF16", raw_bytes<uint16_t>({0x3F80, 0x4000, 0xBF80, 0x3F00, 0, 0x4080})}};
  for (const auto& [dtype, data] : types) {
    for (size_t padding = 0; padding < 8; ++padding) {
      SCOPED_TRACE(fmt::format("{} after {} spaces", dtype, padding));
      EXPECT_EQ(product_from(lone_tensor("proj.weight", dtype, "[3,2]", data, padding)), expected);
      EXPECT_EQ(product_from(lone_tensor("proj.weight", dtype, "[2,3]", data, padding),
                             ", transposed: true"),
                (std::vector<float>{6, 2, 39}));
    }
  }
}

TEST_F(WeightFiles, SixteenBitWeightsStaySixteenBit) {
  const Target block =
      yaml("{inputs: {x: 64}, nodes: {y: {op: linear, in: x, weight: w, out: 64}}, outputs: y}");
  const std::vector<float> zeros(size_t{64} * 64);
  const auto bytes = [&](DType dtype) {
    return load(block, {.tensors = {{"w", {zeros.data(), dtype, {64, 64}}}}}).weight_bytes();
  };
  EXPECT_LT(bytes(DType::bf16), bytes(DType::f32) * 0.6);
  EXPECT_LT(bytes(DType::f16), bytes(DType::f32) * 0.6);
}

TEST_F(WeightFiles, MayBeSharded) {
  folder.write("1.safetensors", lone_tensor("h.proj.weight", "F32", "[3,2]", raw_bytes(values)));
  const fs::path second = folder.write(
      "2.safetensors", lone_tensor("h.proj.bias", "F32", "[3]", raw_bytes<float>({1, 2, 3}), 1));
  const auto index = [&](const std::string& shard) {
    folder.write(
        "model.safetensors.index.json",
        R"({"weight_map": {"h.proj.weight": "1.safetensors", "h.proj.bias": ")" + shard + "\"}}");
  };
  const LoadOptions options{.weights = folder.path(), .prefix = "h."};
  EXPECT_REFUSED(product(options), "there is no model.safetensors");
  index("2.safetensors");
  EXPECT_EQ(product(options, ", bias: true"), (std::vector<float>{22, 6, 43}));
  EXPECT_REFUSED(product({.weights = folder.path()}), "did you mean the prefix 'h.'?");
  fs::remove(second);
  EXPECT_REFUSED(product(options), "2.safetensors: cannot be read");
  index("../2.safetensors");
  EXPECT_REFUSED(product(options), "outside its folder");
}

TEST_F(WeightFiles, AWeightThatDoesNotFitIsLaidToItsNode) {
  const std::string data = raw_bytes(values);
  const std::pair<std::string, const char*> cases[] = {
      {lone_tensor("proj.wieght", "F32", "[3,2]", data), "did you mean 'proj.wieght'?"},
      {lone_tensor("proj.weight", "F32", "[6]", data), "is [6], but the graph needs [3, 2]"},
      {lone_tensor("proj.weight", "F32", "[2,3]", data), "'transposed: true'?"},
      {lone_tensor("proj.weight", "I32", "[3,2]", data), "it is I32"},
      {lone_tensor("proj.weight", "F16", "[3,2]", data), "does not fit F16 [3, 2]"},
      {lone_tensor("proj.weight", "F32", "[4294967296,4294967296]", data), "too large"}};
  for (const auto& each : cases) {
    EXPECT_THAT(error_of([&] { product_from(each.first); }),
                ::testing::AllOf(::testing::StartsWith("block.yaml:3: node 'y': "),
                                 ::testing::HasSubstr(each.second)));
  }
}

TEST_F(WeightFiles, ThatAreCutOffOrDamagedAreRefused) {
  for (size_t size = 0; size < good.size(); ++size) {
    EXPECT_REFUSED(product_from(good.substr(0, size)), "w.safetensors: the file is cut off");
  }
  const auto two = [](const char* name, const char* offsets) {
    return with_header(fmt::format(R"({{"a":{{"dtype":"F32","shape":[1],"data_offsets":[0,4]}},)"
                                   R"("{}":{{"dtype":"F32","shape":[1],"data_offsets":{}}}}})",
                                   name, offsets),
                       std::string(8, '\0'));
  };
  const std::pair<std::string, const char*> cases[] = {
      {good + "x", "1 bytes follow its last tensor"},
      {two("b", "[2,8]"), "overlap or leave a gap"},
      {two("b", "[8,4]"), "data_offsets are damaged"},
      {two("b", "[-4,8]"), "is not a size"},
      {two("a", "[4,8]"), "appears twice"},
      {with_header("{\"a\":", ""), "the JSON is damaged"},
      {std::string(8, '\xFF') + "{}", "not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"PK\3\4 and so on", "a pickle or a zip archive"}};
  for (const auto& each : cases) EXPECT_REFUSED(product_from(each.first), each.second);
}

TEST_F(WeightFiles, AModelOutlivesItsFile) {
  const fs::path file = folder.write("w.safetensors", good);
  const Model model =
      load(yaml("{inputs: {x: 2}, nodes: {y: {op: linear, in: x, weight: proj.weight, out: 3}}, "
                "outputs: y}"),
           {.weights = file});
  fs::resize_file(file, 0);
  EXPECT_EQ(run_once(model, {{"x", array_of({1, 2}, {1, 10})}}).at("y").values, expected);
}

TEST(RandomWeights, FollowTheNameAndTheSeedAndKeepTheVariance) {
  const Target block = yaml(R"(
inputs: {x: 256}
nodes:
  a: {op: linear, in: x, weight: first, out: 64}
  b: {op: linear, in: x, weight: second, out: 64}
  c: {op: linear, in: x, weight: first, out: 64}
outputs: [a, b, c])");
  const Arrays inputs{{"x", random_array({64, 256}, 1)}};
  EXPECT_TRUE(load(block).has_random_weights());
  Arrays y = run_once(load(block), inputs);
  EXPECT_TRUE(same_bits(y["a"], y["c"]));
  EXPECT_GT(relative_error(y["a"], y["b"]), 1);
  EXPECT_GT(relative_error(y["a"], run_once(load(block, {.seed = 1}), inputs)["a"]), 1);
  double squares = 0;
  for (const double value : y["a"].values) squares += value * value;
  EXPECT_NEAR(squares / double(y["a"].values.size()), 1, 0.1);
}

std::string npy_of(const std::string& descr, const std::string& order, const std::string& shape,
                   const std::string& data, char version = 1) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape);
  return "\x93NUMPY" + std::string{version, '\0'} +
         raw_bytes<uint32_t>({uint32_t(header.size())}).substr(0, version == 1 ? 2 : 4) + header +
         data;
}

TEST(NpyFiles, AreReadInEveryTypeOrderAndVersion) {
  const TemporaryFolder folder;
  Session copy(load(yaml("{inputs: {x: 2}, nodes: {}, outputs: x}")));
  const Array expected = array_of({3, 2}, {1, 2, 3, 4, 5, 6});
  save_npy(folder.path() / "saved.npy", expected);
  for (const std::string& bytes :
       {read_file(folder.path() / "saved.npy"),
        npy_of("'<f4'", "False", "(3, 2)", raw_bytes(expected.values), 2),
        npy_of("'<f8'", "True", "(3, 2)", raw_bytes<double>({1, 3, 5, 2, 4, 6})),
        npy_of("'<i8'", "False", "(3L, 2L)", raw_bytes<int64_t>({1, 2, 3, 4, 5, 6})),
        npy_of("'|u1'", "False", "(3, 2)", "\1\2\3\4\5\6"),
        npy_of("'>i2'", "False", "(3, 2)",
               raw_bytes<int16_t>({256, 512, 768, 1024, 1280, 1536}))}) {
    const NpyFile file(folder.write("x.npy", bytes));
    EXPECT_TRUE(same_bits(copy.run({{"x", file.tensor()}}).at("x"), expected)) << bytes;
  }
}

TEST(NpyFiles, ThatAreCutOffOrHoldOtherThingsAreRefused) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) { return NpyFile(folder.write("x.npy", bytes)); };
  const std::string good = npy_of("'<f4'", "False", "(2,)", std::string(8, '\0'));
  for (size_t size = 6; size < good.size(); ++size) {
    EXPECT_REFUSED(read(good.substr(0, size)), "x.npy: the file is cut off");
  }
  EXPECT_REFUSED(read("1,2\n3,4\n"), "not a .npy file");
  EXPECT_REFUSED(read(good + good), "save one array to a file");
  EXPECT_REFUSED(read(npy_of("'|O'", "False", "(2,)", "")), "must hold real numbers");
  EXPECT_REFUSED(read(npy_of("[('a', '<f4')]", "False", "(2,)", "")), "named fields");
  EXPECT_REFUSED(read(npy_of("'<f4'", "False", "(-1,)", "")), "shape is damaged");
  EXPECT_REFUSED(read(npy_of("'<f4'", "False", "(4294967296, 4294967296)", "")), "too large");
}

TEST(OutputFiles, ReplaceTheOldFileOnlyOnCommitAndKeepItsLinkAndMode) {
  const TemporaryFolder folder;
  const fs::path file = folder.write("out", "old");
  const fs::path link = folder.path() / "link";
  fs::create_symlink(file, link);
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  OutputFile(link).write("dropped");
  EXPECT_EQ(read_file(file), "old");
  OutputFile output(link);
  output.write("new");
  output.commit();
  EXPECT_EQ(read_file(file), "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

}  // namespace
}  // namespace fuselet::test
