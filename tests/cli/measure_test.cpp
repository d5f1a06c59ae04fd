#include <nlohmann/json.hpp>

#include "tests/cli/invoke.h"

namespace fuselet::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const std::string kSmallLayer = " $EXAMPLES/llama_layer.yaml --set hidden=32 --set ffn=32 ";

TEST(ProfileCommand, SweepsAndWritesItsFiles) {
  const TemporaryFolder folder;
  const Invocation done =
      invoke(folder, "profile --tokens 1,8" + kSmallLayer +
                         "--decode 2 --depth 3 --seconds 0 --json --html a --trace b");
  ASSERT_EQ(done.status, 0) << done.err;
  const json report = json::parse(done.out);
  EXPECT_EQ(report["sweep"][1]["workload"], "8 tokens after 3");
  EXPECT_EQ(report["workload"], "2 tokens one at a time after 3");
  EXPECT_GT(report["speedup"], 0);
  EXPECT_TRUE(report["max_abs_diff"].is_number());
  for (const char* side : {"fused", "unfused"}) {
    EXPECT_GT(report[side]["median_ms"], 0);
    EXPECT_GT(report[side]["workspace_bytes"], 0);
  }
  EXPECT_LT(report["fused"]["nodes"].size(), report["unfused"]["nodes"].size());
  EXPECT_THAT(read_file(folder.path() / "a"), testing::StartsWith("<!doctype html>"));
  EXPECT_TRUE(json::parse(read_file(folder.path() / "b")).contains("traceEvents"));
}

TEST(ProfileCommand, BadInputLeavesThePageAsItWas) {
  const TemporaryFolder folder;
  const auto page = folder.write("page.html", "earlier");
  for (const auto& [options, message] : std::vector<std::pair<std::string, std::string>>{
           {"--tokens 1,x", "but has 'x'"},
           {"--tokens 4,0", "at least one token"},
           {"--tokens 4096 --memory 1", "not enough memory"},
           {"--trace ./page.html", "two outputs"},
           {"--trace missing/trace.json", "missing/trace.json"},
           {"--disable-rule epilog", "did you mean 'epilogue'?"}}) {
    const Invocation done =
        invoke(folder, fmt::format("profile{}--html page.html {}", kSmallLayer, options));
    EXPECT_THAT(done.status, testing::AnyOf(1, 2)) << options;
    EXPECT_THAT(done.err, HasSubstr(message));
    EXPECT_EQ(read_file(page), "earlier");
  }
}

TEST(CheckCommand, FailsIfAValueDeparts) {
  const TemporaryFolder folder;
  EXPECT_EQ(invoke(folder, "check" + kSmallLayer).status, 0);
  const Invocation strict = invoke(folder, "check" + kSmallLayer + "--tolerance 1e-12");
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.out, HasSubstr("llama_layer.yaml:7: node 'norm1'"));
}

}  // namespace
}  // namespace fuselet::test
