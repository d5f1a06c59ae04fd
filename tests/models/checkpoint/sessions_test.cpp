// What sessions promise for whole models.
#include "tests/models/fixtures/fixture.h"

namespace fuselet::test {
namespace {

TEST(ModelSessions, ASequenceBeyondTheContextIsRefusedWithBothNumbers) {
  const Fixture fixture("gpt2");
  Session session(load(fixture.folder));
  EXPECT_REFUSED(session.run(session.model().random_inputs(33)),
                 "a sequence of 33 tokens is longer than the model's context of 32");
  session.step({{"ids", fixture.ids()}});
  EXPECT_REFUSED(session.step({{"ids", fixture.ids(0, 10)}}), "a sequence of 34 tokens");
  session.step({{"ids", fixture.ids(0, 8)}});
  EXPECT_EQ(session.position(), 32U);
}

TEST(ModelSessions, RandomIdsFillTheWholeContext) {
  for (const char* name : {"gpt2", "bert", "roberta"}) {
    const Model model = load(Fixture(name).folder);
    const size_t length = model.origin().context_length;
    EXPECT_EQ(Session(model).run(model.random_inputs(length)).begin()->second.shape[0], length);
  }
}

TEST(ModelSessions, ARaggedBatchGivesEachSequenceItsOwnBits) {
  const std::array<size_t, 4> lengths{2, 18, 0, 4};
  for (const char* name : {"gemma3_text", "phi3", "gpt2", "roberta"}) {
    const Fixture fixture(name);
    Session session(load(fixture.folder));
    const Array together = session.run({{"ids", fixture.ids(), lengths}}).begin()->second;
    size_t first = 0;
    for (const size_t length : lengths) {
      if (length == 0) continue;
      const Array alone = session.run({{"ids", fixture.ids(first, length)}}).begin()->second;
      const ops::ConstMatrix rows = ConstTensor(together);
      EXPECT_TRUE(same_bits(rows.take_rows(first, length), ConstTensor(alone))) << name;
      first += length;
    }
  }
}

TEST(ModelSessions, PaddingThatKeepHidesChangesNothing) {
  const Fixture fixture("bert");
  Session session(load(fixture.folder));
  Array keep({Fixture::kTokens, 1});
  std::fill_n(keep.values.begin(), 10, 1.0F);
  const Array padded = session.run({{"ids", fixture.ids()}, {"keep", keep}}).at("hidden");
  const ops::ConstMatrix rows = ConstTensor(padded);
  EXPECT_LT(Fixture::error(session.run({{"ids", fixture.ids(0, 10)}}).at("hidden"),
                           rows.take_rows(0, 10)),
            1e-6);
}

// The fixture switches after 16 tokens.
TEST(ModelSessions, LongRopeSwitchesBothWaysForEachSequence) {
  const Fixture fixture("phi3");
  Session session(load(fixture.folder));
  const auto step = [&](size_t first, size_t count) {
    return session.step({{"ids", fixture.ids(first, count)}}).at("logits");
  };
  step(0, 10);
  EXPECT_LT(Fixture::error(step(10, 14), fixture.expected().take_rows(10, 14)), 1e-4);
  ASSERT_EQ(session.rewind(12), 12U);
  EXPECT_LT(Fixture::error(step(12, 1), fixture.stepped().take_rows(12, 1)), 1e-4);

  session.reset();
  std::vector<int32_t> ids;
  const auto step_both = [&](size_t first_a, size_t first_b, std::array<size_t, 2> lengths) {
    ids.clear();
    for (const auto& [first, count] : {std::pair(first_a, lengths[0]), {first_b, lengths[1]}}) {
      const auto* data = static_cast<const int32_t*>(fixture.ids(first, count).data);
      ids.insert(ids.end(), data, data + count);
    }
    return session.step({{"ids", {ids.data(), {ids.size()}}, lengths}}).at("logits");
  };
  step_both(0, 0, {5, 16});
  const Array both = step_both(5, 16, {1, 1});
  const ops::ConstMatrix rows = ConstTensor(both);
  EXPECT_LT(relative_error(rows.take_rows(0, 1), fixture.stepped().take_rows(5, 1)), 1e-4);
  EXPECT_LT(relative_error(rows.take_rows(1, 1), fixture.stepped().take_rows(16, 1)), 1e-4);
}

}  // namespace
}  // namespace fuselet::test
