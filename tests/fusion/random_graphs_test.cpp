// FUSELET_TEST_GRAPHS=N tries more graphs than the usual 500.
#include <cstdlib>
#include <set>

#include "tests/fusion/random_graph.h"
#include "tests/support/blocks.h"

namespace fuselet::test {
namespace {

/// One sequence, and its outputs when it runs alone in one pass.
struct Alone {
  Arrays inputs;
  Arrays outputs;
};

Arrays inputs_for(const Model& model, size_t tokens, uint32_t seed) {
  Arrays inputs{{"x", random_array({tokens, model.inputs()[0].features}, seed)},
                {"keep", random_array({tokens, 1}, seed + 1)},
                {"memory", random_array({1 + seed % 23, 20}, seed + 2)}};
  for (float& keep : inputs["keep"].values) keep = keep > -0.6F ? 1 : 0;
  return inputs;
}

/// Runs tokens `from` to `to` of each sequence as one ragged call, of which each row must have the
/// bits that it has alone.
void expect_ragged_call(Session& session, const std::vector<Alone>& sequences, size_t from,
                        size_t to, bool step, const CallOptions& options = {}) {
  Arrays given;
  Arrays expected;
  std::map<std::string, std::vector<size_t>> lengths;
  const auto append = [](Array& all, const Array& part) {
    all.values.insert(all.values.end(), part.values.begin(), part.values.end());
    all.shape = {all.values.size() / part.shape[1], part.shape[1]};
  };
  for (const Alone& sequence : sequences) {
    const size_t end = std::min(to, sequence.inputs.at("x").shape[0]);
    const size_t count = end - std::min(from, end);
    for (const auto& [name, array] : sequence.inputs) {
      const Array part = name == "memory" ? array : rows_of(array, end - count, count);
      append(given[name], part);
      lengths[name].push_back(part.shape[0]);
    }
    const size_t wanted = options.last_only ? std::min<size_t>(count, 1) : count;
    for (const auto& [name, array] : sequence.outputs) {
      append(expected[name], rows_of(array, end - wanted, wanted));
    }
  }
  std::vector<Input> inputs;
  inputs.reserve(given.size());
  for (const auto& [name, array] : given) inputs.push_back({name, array, lengths[name]});
  Arrays actual = session.allocate_outputs(inputs, options);
  if (from % 2 == 1 && actual.size() > 1) {  // an output that nobody asks for lies in the arena
    actual.erase(actual.begin());
    expected.erase(expected.begin());
  }
  step ? session.step(inputs, actual, options) : session.run(inputs, actual, options);
  expect_same_bits(actual, expected);
}

void expect_same_bits_every_way(const Model& model, const Alone& first, uint32_t seed) {
  for (const size_t threads : {2, 7}) {
    SCOPED_TRACE(fmt::format("{} threads", threads));
    expect_same_bits(Session(model, {.threads = threads}).run(first.inputs), first.outputs);
  }
  Session session(model, {.threads = 2});
  std::vector<Alone> sequences{first};
  for (const size_t tokens : {0U, 1 + seed % 9}) {
    Arrays inputs = inputs_for(model, tokens, seed + 5);
    sequences.insert(sequences.begin(), {inputs, session.run(inputs)});
  }
  for (const bool last_only : {true, false}) {
    SCOPED_TRACE(last_only ? "a ragged batch's last tokens" : "a ragged batch");
    expect_ragged_call(session, sequences, 0, SIZE_MAX, false, {.last_only = last_only});
  }
  if (!model.is_causal()) return;
  for (size_t from = 0, turn = seed; from < first.inputs.at("x").shape[0]; ++turn) {
    const size_t to = from + std::array{1, 6, 1, 19, 2, 130}[turn % 6];
    SCOPED_TRACE(fmt::format("a step from {} to {}", from, to));
    expect_ragged_call(session, sequences, from, to, true, {.last_only = turn % 5 == 0});
    from = to;
  }
}

TEST(RandomGraphs, MatchFloat64WithTheSameBitsHoweverTheyAreRun) {
  setenv("FUSELET_TUNING", "thread_nanoseconds=1", 1);  // or small graphs would use one thread
  const char* asked = std::getenv("FUSELET_TEST_GRAPHS");
  const uint32_t graphs = asked != nullptr ? std::stoi(asked) : 500;
  const std::vector<std::string>& isas = ops::this_cpu().isas;
  std::set<std::string> made;
  std::set<std::string> refused;
  size_t causal = 0;
  for (uint32_t seed = 0; seed < graphs && !HasFailure(); ++seed) {
    const std::string text = random_graph(seed);
    const std::string& isa = isas[seed / 7 % isas.size()];
    const size_t tokens = seed % 41 == 1 ? 290 : std::array{1, 2, 7, 17, 40}[seed % 5];
    SCOPED_TRACE(fmt::format("seed {}, {} tokens on {}:\n{}", seed, tokens, isa, text));
    const Arrays inputs = inputs_for(load(yaml(text)), tokens, seed);
    const Float64Outputs expected(yaml(text), inputs);
    fused_and_unfused([&](bool fuse) {
      const Model model = load(yaml(text), {.fuse = fuse, .threads = 1, .isa = isa});
      const Alone alone{inputs, run_once(model, inputs)};
      expected.expect_near(alone.outputs);
      expect_same_bits_every_way(model, alone, seed);
      causal += fuse && model.is_causal() ? 1 : 0;
      for (const fusion::Decision& decision : model.compiled().decisions) {
        (decision.refusal.empty() ? made : refused).emplace(decision.rule);
      }
    });
  }
  unsetenv("FUSELET_TUNING");
  if (HasFailure()) return;
  // The graphs are worth little unless they reach all of this.
  EXPECT_THAT(made, ::testing::UnorderedElementsAreArray(fusion::rule_names()));
  EXPECT_THAT(refused, ::testing::IsSupersetOf({"online_attention", "sliced_linear", "epilogue",
                                                "norm_into_linear", "gated_activation"}));
  EXPECT_GT(causal, graphs / 2);
  EXPECT_LT(causal, graphs);
}

}  // namespace
}  // namespace fuselet::test
