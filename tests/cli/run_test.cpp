#include "fuselet/files.h"
#include "tests/cli/invoke.h"
#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

using ::testing::HasSubstr;

class RunCommand : public ::testing::Test {
 protected:
  RunCommand() {
    folder.write("llama.yaml", read_file("examples/llama_layer.yaml"));
    save_npy(folder.path() / "x.npy", x);
  }

  Invocation run(const std::string& options) const {
    return invoke(folder,
                  "run llama.yaml --set hidden=48 --set heads=4 --set kv_heads=2 "
                  "--set head_dim=hidden/heads --set ffn=80 " +
                      options);
  }

  TemporaryFolder folder;
  Array x = random_array({2, 9, 48}, 1);
};

TEST_F(RunCommand, WritesWhatTheLibraryComputes) {
  const std::pair<const char*, LoadOptions> cases[] = {
      {"", {}},
      {"--step 4 --threads 7", {}},
      {"--no-fuse --step 1", {.fuse = false}},
      {"--isa portable --seed 010 --prefix a.", {.prefix = "a.", .isa = "portable", .seed = 10}}};
  for (const auto& [options, same] : cases) {
    SCOPED_TRACE(options);
    const Invocation done = run(std::string("--input x=x.npy --output y=y.npy ") + options);
    ASSERT_EQ(done.status, 0) << done.err;
    EXPECT_EQ(done.out, "");
    EXPECT_THAT(done.err, HasSubstr("seeded random"));
    const NpyFile y(folder.path() / "y.npy");
    EXPECT_EQ(y.tensor().shape, x.shape);
    EXPECT_TRUE(same_bits(y.tensor(), run_once(small_llama(same), {{"x", x}}).at("y")));
  }
}

TEST_F(RunCommand, MayReplaceItsOwnInput) {
  ASSERT_EQ(run("--input x=x.npy --output y=x.npy").status, 0);
  EXPECT_TRUE(same_bits(NpyFile(folder.path() / "x.npy").tensor(),
                        run_once(small_llama(), {{"x", x}}).at("y")));
}

TEST_F(RunCommand, SummarisesWhenNoOutputIsNamed) {
  folder.write("twice.yaml", "{inputs: {x: 2}, nodes: {y: {op: add, in: [x, x]}}, outputs: y}");
  save_npy(folder.path() / "x.npy", array_of({1, 2}, {0.5, 3.5}));
  EXPECT_EQ(invoke(folder, "run twice.yaml --input x=x.npy").out,
            "y [1, 2]: mean 4, rms 5, min 1, max 7\n");
  EXPECT_THAT(invoke(folder, "run twice.yaml --input x=x.npy --json").out,
              HasSubstr("\"rms\": 5.0"));
  EXPECT_THAT(run("--tokens 3").out, HasSubstr("y [3, 48]"));
}

TEST_F(RunCommand, BadInputGetsOneMessageAndDamagesNoOutput) {
  const std::string good = read_file(folder.path() / "x.npy");
  folder.write("cut.npy", good.substr(0, good.size() - 1));
  folder.write("cut.safetensors", "1234");
  save_npy(folder.path() / "narrow.npy", Array({9, 47}));
  const std::pair<const char*, const char*> cases[] = {
      {"--input x=cut.npy", "cut.npy: the file is cut off"},
      {"--input x=absent.npy", "absent.npy: cannot be read"},
      {"--input x=narrow.npy", "is [9, 47], but must be [tokens, 48]"},
      {"--input x.npy", "--input takes NAME=VALUE"},
      {"--input X=x.npy", "did you mean 'x'?"},
      {"--input x=x.npy --tokens 3", "--tokens is for runs without --input"},
      {"--output z=z.npy", "there is no output 'z'"},
      {"--output y=./y.npy", "two outputs would be written"},
      {"--output y=absent/y.npy", "cannot be written"},
      {"--output y=/dev/full", "No space left"},
      {"--weights cut.safetensors", "cut.safetensors: the file is cut off"},
      {"--set thta=1", "did you mean 'theta'?"},
      {"--set kv_heads=3", "llama.yaml:8: "},
      {"--set eps=1,5", "no comma"},
      {"--set 'eps=\033[2J'", "[2J"},
      {"--isa mmx", "mmx"},
      {"--step 0", "at least one token"},
      {"--tokens -1", "whole number"},
      {"--tokens 99999999999", "memory"},
      {"--threads 1.5", "whole number"},
      {"--fuse", "--fuse"}};
  const auto y = folder.write("y.npy", "precious");
  const auto files = [&] {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
  };
  const auto files_before = files();
  for (const auto& [options, cause] : cases) {
    SCOPED_TRACE(options);
    const Invocation done = run(std::string("--output y=y.npy ") + options);
    EXPECT_THAT(done.status, ::testing::AnyOf(1, 2));
    EXPECT_EQ(done.out, "");
    EXPECT_THAT(done.err, HasSubstr(cause));
    EXPECT_THAT(done.err, ::testing::MatchesRegex("fuselet: [^\n\033]*\n"));
    EXPECT_EQ(read_file(y), "precious");
    EXPECT_EQ(files(), files_before);
  }
}

TEST(Commands, RunEveryExampleAndRefuseToStepAnEncoder) {
  const TemporaryFolder folder;
  for (const auto& entry : std::filesystem::directory_iterator("examples")) {
    if (entry.path().extension() != ".yaml") continue;
    const std::string name = entry.path().filename();
    // At its own size this block has 300 MB of weights.
    const char* smaller = name == "gemma2_block.yaml" ? "--set hidden=64" : "";
    const Invocation done =
        invoke(folder, fmt::format("run \"$EXAMPLES\"/{} --tokens 2 {}", name, smaller));
    EXPECT_EQ(done.status, 0) << done.err;
    EXPECT_THAT(done.out, ::testing::MatchesRegex("y \\[2, [0-9]+\\]: mean -?[0-9].*")) << name;
  }
  EXPECT_THAT(invoke(folder, "run \"$EXAMPLES\"/bert_block.yaml --step 1").err,
              HasSubstr("is not causal"));
}

TEST(Commands, LetNoNameDriveTheTerminal) {
  const TemporaryFolder folder;
  folder.write("odd.yaml", R"({name: "a\e[2Jb", inputs: {x: 2}, outputs: "a\e[2Jb",
                              nodes: {"a\e[2Jb": {op: relu, in: x}}})");
  for (const std::string command :
       {"run", "explain", "explain --dot", "check", "bench --seconds 0"}) {
    EXPECT_THAT(invoke(folder, command + " odd.yaml").out,
                ::testing::AllOf(HasSubstr("a [2Jb"), ::testing::Not(HasSubstr("\033"))))
        << command;
  }
}

TEST(Commands, HaveHelpWithExamples) {
  const TemporaryFolder folder;
  for (const std::string command : {"run", "explain", "profile", "check", "bench", "info"}) {
    const Invocation done = invoke(folder, command + " --help");
    EXPECT_EQ(done.status, 0);
    EXPECT_THAT(done.out, HasSubstr("Examples:\n  fuselet " + command));
  }
  EXPECT_THAT(invoke(folder, "").out, HasSubstr("fuselet run "));
  EXPECT_THAT(invoke(folder, "explian").err, HasSubstr("did you mean 'explain'?"));
  EXPECT_EQ(invoke(folder, "info >/dev/full").status, 1);
}

}  // namespace
}  // namespace fuselet::test
