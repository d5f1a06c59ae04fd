#include <cmath>
#include <numeric>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

AttentionInputs rows_of(const AttentionInputs& all, size_t first, size_t count) {
  return {all.q.take_rows(first, count), all.k.take_rows(first, count),
          all.v.take_rows(first, count),
          all.keep.data != nullptr ? all.keep.take_rows(first, count) : ConstMatrix()};
}

void run_attention(const Context& context, const AttentionInputs& inputs, const Attention& spec,
                   Sequences sequences, const Matrix& y) {
  const Scratch scratch(attention_workspace(context, spec.heads, AttentionExtent::of(sequences)));
  attention(context, inputs, spec, sequences, y, scratch);
}

Attention narrowed(Attention spec) {
  spec.heads.narrow = true;
  return spec;
}

Array result_for(const AttentionInputs& inputs, const Attention& spec) {
  return filled({inputs.q.rows, spec.heads.query_heads * spec.heads.value_dim}, kNaN);
}

Array in_one_pass(const Context& context, const AttentionInputs& inputs, const Attention& spec) {
  Array y = result_for(inputs, spec);
  run_attention(context, inputs, spec, {{{inputs.q.rows, inputs.k.rows}}}, y);
  return y;
}

/// Feeds the tokens through a cache, cycling through the sizes of `chunks`.
Array in_chunks(const Context& context, const AttentionInputs& inputs, const Attention& spec,
                const std::vector<size_t>& chunks, KvCache&& cache = {}) {
  Array y = result_for(inputs, spec);
  for (size_t first = 0, i = 0; first < inputs.q.rows; ++i) {
    const size_t count = std::min(chunks[i % chunks.size()], inputs.q.rows - first);
    run_attention(context, rows_of(inputs, first, count), spec, {{{count, count, first, &cache}}},
                  Matrix(y).take_rows(first, count));
    first += count;
  }
  return y;
}

struct Shape {
  Heads heads;
  size_t queries;
  size_t keys;
  Mask mask;
  float softcap = 0;
  bool alibi = false;
  bool keep = false;
};

/// Random inputs of a shape.
struct Problem {
  Problem(const Shape& shape, size_t seed)
      : q(random_array({shape.queries, shape.heads.query_heads * shape.heads.key_dim}, seed, 1.5F),
          placement(seed)),
        k(random_array({shape.keys, shape.heads.kv_heads * shape.heads.key_dim}, seed + 1000),
          placement(seed + 1)),
        v(random_array({shape.keys, shape.heads.kv_heads * shape.heads.value_dim}, seed + 2000),
          placement(seed + 2)),
        keep(shape.keys, 1, placement(seed)),
        slopes(alibi_slopes(shape.alibi ? shape.heads.query_heads : 0)),
        inputs{q, k, v, shape.keep ? ConstMatrix(keep) : ConstMatrix()},
        spec{shape.heads, 1 / std::sqrt(float(shape.heads.key_dim)), shape.softcap, slopes,
             shape.mask} {
    for (size_t key = 0; key < shape.keys; ++key) *keep->row(key) = key * key % 7 < 2 ? 0 : 1;
  }

  Guarded q;
  Guarded k;
  Guarded v;
  Guarded keep;
  std::vector<float> slopes;
  AttentionInputs inputs;
  Attention spec;
};

/// Both the whole operator, and its stages one after another.
void expect_attention(const Shape& shape) {
  const Heads& heads = shape.heads;
  SCOPED_TRACE(fmt::format("{} on {} heads of {} and {}; {} queries, {} keys, window {}",
                           heads.query_heads, heads.kv_heads, heads.key_dim, heads.value_dim,
                           shape.queries, shape.keys, shape.mask.window));
  const Problem problem(shape, shape.queries + shape.keys + heads.key_dim);
  const AttentionInputs& in = problem.inputs;
  const Values expected =
      reference::attention(widen(in.q), widen(in.k), widen(in.v), widen(in.keep), problem.spec);
  const Sequence sequence[] = {{shape.queries, shape.keys}};
  for_each_context([&](const Context& context) {
    const Guarded y(shape.queries, expected.cols(), placement(shape.keys));
    run_attention(context, in, problem.spec, sequence, y);
    EXPECT_TRUE(matches(y, expected, 1e-5));
    run_attention(context, in, narrowed(problem.spec), sequence, y);
    EXPECT_TRUE(matches(y, expected, 8e-3)) << "narrow";

    const Scratch scratch(attention_workspace(context, heads, AttentionExtent::of(sequence)));
    const Guarded s(heads.query_heads * shape.queries, shape.keys);
    const Guarded staged(shape.queries, expected.cols(), placement(shape.queries));
    scores(context, in.q, in.k, heads, sequence, s.floats(), scratch);
    apply(context, s, {Function::scale, problem.spec.scale}, s);
    if (shape.softcap != 0) apply(context, s, {Function::softcap, shape.softcap}, s);
    mask_scores(context, s.floats(), problem.spec, in.keep, sequence, s.floats(), scratch);
    softmax(context, s, s);
    attend(context, s.floats(), in.v, heads, sequence, staged, scratch);
    EXPECT_TRUE(matches(staged, expected, 1e-5)) << "in stages";
  });
}

TEST(Attention, MatchesTheReferenceAtEveryHeadSize) {
  for (const size_t dim : {1, 7, 15, 16, 17, 24, 48, 63, 64, 65, 80, 128, 255, 256, 257}) {
    expect_attention({{2, 1, dim, dim}, 1 + dim % 5, 19});
    expect_attention({{2, 2, dim, 1 + dim * 7 % 40}, 7, 7, {.causal = true}});
  }
}

TEST(Attention, MatchesTheReferenceAtEveryLength) {
  for (size_t queries = 1; queries <= 17; ++queries) {
    expect_attention({{1, 1, 5, 16 * (1 + queries % 5)}, queries, 16 * (queries % 6) + 15});
  }
  for (const size_t keys : {1, 2, 15, 16, 17, 63, 64, 65, 255, 256, 257, 511, 512, 513, 1030}) {
    expect_attention({{3, 1, 8, 8}, 1 + keys % 3, keys});
  }
  for (const size_t tokens : {31, 32, 33, 95, 96, 97, 258}) {
    expect_attention({{tokens < 90 ? 3U : 1U, 1, 4, 4}, tokens, tokens, {.causal = true}});
  }
}

TEST(Attention, MatchesTheReferenceUnderEveryMask) {
  for (size_t bits = 0; bits < 32; ++bits) {
    const auto has = [&](int bit) { return (bits >> bit & 1) != 0; };
    expect_attention({{6, 2, 8, 8},
                      21,
                      21,
                      {has(0), has(1) ? 1 + bits / 2 : 0},
                      has(2) ? 2.0F : 0,
                      has(3),
                      has(4)});
  }
  expect_attention({{1, 1, 4, 4}, 300, 300, {true, 17}, 3, true, true});
  expect_attention({{1, 1, 4, 4}, 290, 20, {false, 8}});
}

TEST(Attention, BitsAreTheSameInOnePassAndInChunks) {
  const Shape shapes[] = {{{2, 1, 6, 6}, 280, 280, {.causal = true}},
                          {{2, 2, 5, 3}, 600, 600, {true, 21}, 4, true, true},
                          {{2, 1, 5, 18, true}, 280, 280, {.causal = true}},
                          {{2, 2, 6, 3, true}, 600, 600, {true, 21}, 4, true, true}};
  for (const Shape& shape : shapes) {
    const Problem problem(shape, 1);
    expect_same_bits_on_every_schedule([&](const Context& context) {
      if (context.threads() == 1) return in_one_pass(context, problem.inputs, problem.spec);
      const size_t n = context.threads();
      return in_chunks(context, problem.inputs, problem.spec, {1, 90 * n - 3, 1, 2, 1, 17 * n});
    });
  }
}

TEST(Attention, BitsAreTheSameWhenThreadsShareTheKeys) {
  const Problem problem({{4, 2, 16, 24}, 2, 1100, {}, 0, true, true}, 1);
  for (const Attention& spec : {problem.spec, narrowed(problem.spec)}) {
    expect_same_bits_on_every_schedule(
        [&](const Context& context) { return in_one_pass(context, problem.inputs, spec); });
  }
}

TEST(Attention, BitsOfASequenceDoNotDependOnItsBatch) {
  const Problem problem({{4, 2, 9, 20}, 80, 80, {.causal = true}, 0, false, true}, 1);
  expect_same_bits_on_every_schedule([&](const Context& context) {
    KvCache cache;
    const Sequence batch[] = {{1, 1}, {0, 0}, {45, 45, 0, &cache}, {17, 17}, {17, 17}};
    Array y = result_for(problem.inputs, problem.spec);
    run_attention(context, problem.inputs, problem.spec, batch, y);
    size_t first = 0;
    for (const Sequence& one : batch) {
      const AttentionInputs own = rows_of(problem.inputs, first, one.queries);
      EXPECT_TRUE(same_bits(in_one_pass(context, own, problem.spec),
                            ConstMatrix(y).take_rows(first, one.queries)));
      first += one.queries;
    }
    return y;
  });
}

/// With queries and keys of 0, a result is the mean of the values that its query sees.
struct Averaging {
  explicit Averaging(const std::vector<float>& values, Mask mask = {})
      : zeros({values.size(), 1}),
        v(array_of(zeros.shape, values)),
        inputs{zeros, zeros, v},
        spec{.heads = {1, 1, 1, 1}, .mask = mask} {}

  Array zeros;
  Array v;
  AttentionInputs inputs;
  Attention spec;
};

TEST(Attention, AWindowEndsAtTheRightKey) {
  const Averaging four({0, 1, 2, 3}, {true, 2});
  std::vector<float> positions(600);
  std::iota(positions.begin(), positions.end(), 0.0F);
  const Averaging many(positions, {true, 10});
  for_each_context([&](const Context& context) {
    EXPECT_TRUE(matches(in_one_pass(context, four.inputs, four.spec), {0, 0.5, 1.5, 2.5}));
    for (const size_t chunk : {1, 3}) {
      EXPECT_TRUE(matches(in_chunks(context, four.inputs, four.spec, {chunk}), {0, 0.5, 1.5, 2.5}));
    }
    EXPECT_FLOAT_EQ(in_one_pass(context, many.inputs, many.spec).values[599], 594.5);
  });
}

TEST(Attention, HiddenKeysChangeNothing) {
  for_each_context([](const Context& context) {
    Averaging means({kNaN, 2, kInf, 8});
    const Array keys = array_of({4, 1}, {kInf, 0, kNaN, 0});
    const Array keep = array_of({4, 1}, {0, 1, 0, 1});
    means.inputs.k = keys;
    means.inputs.keep = keep;
    EXPECT_TRUE(matches(in_one_pass(context, means.inputs, means.spec), {5, 5, 5, 5}));
    means.spec.mask.causal = true;
    EXPECT_TRUE(matches(in_one_pass(context, means.inputs, means.spec), {0, 2, 2, 5}));
    EXPECT_TRUE(matches(in_chunks(context, means.inputs, means.spec, {1}), {0, 2, 2, 5}));
    EXPECT_TRUE(
        matches(in_chunks(context, means.inputs, narrowed(means.spec), {3}), {0, 2, 2, 5}, 1e-4));
    means.inputs = {means.zeros, means.inputs.k.take_rows(0, 0), means.inputs.v.take_rows(0, 0)};
    EXPECT_TRUE(matches(in_one_pass(context, means.inputs, means.spec), {0, 0, 0, 0}));

    const Averaging visible({1, kNaN, 3, 5}, {true, 2});
    EXPECT_TRUE(matches(in_one_pass(context, visible.inputs, visible.spec), {1, kNaN, kNaN, 4}));
    EXPECT_TRUE(matches(in_one_pass(context, visible.inputs, narrowed(visible.spec)),
                        {1, kNaN, kNaN, 4}, 1e-4));
  });
}

TEST(Attention, WhatACacheHeldBeforeChangesNothing) {
  Averaging stale(std::vector(40, kNaN), {.causal = true});
  stale.inputs.k = stale.v;
  const Averaging fresh({2, 4, 6}, {.causal = true});
  for_each_context([&](const Context& context) {
    KvCache cache;
    Array y({40, 1});
    run_attention(context, stale.inputs, stale.spec, {{{40, 40, 0, &cache}}}, y);
    EXPECT_TRUE(
        matches(in_chunks(context, fresh.inputs, fresh.spec, {1}, std::move(cache)), {2, 3, 4}));
  });
}

TEST(Attention, TakesItsScaleAndValuesBeyondF16) {
  for_each_context([](const Context& context) {
    const Array q = row_of({1, 0, 0, 0});
    for (const bool narrow : {false, true}) {
      const auto result = [&](float first_key, float second_key, float value) {
        const Array k = array_of({2, 4}, {first_key, 0, 0, 0, second_key, 0, 0, 0});
        return in_one_pass(context, {q, k, array_of({2, 1}, {value, 0})},
                           {{1, 1, 4, 1, narrow}, 2});
      };
      EXPECT_TRUE(matches(result(1, 0, 1), {0.880797F}));
      EXPECT_TRUE(matches(result(1e5, 1e5, 1e6), {5e5}));
      EXPECT_TRUE(matches(result(1e30F, -1e30F, 1e30F), {1e30F}));
      EXPECT_TRUE(matches(result(-1e30F, -2e30F, 3), {3}));
      EXPECT_TRUE(matches(result(kNaN, 0, 1), {kNaN}));
    }
  });
}

TEST(Attention, NarrowSumsDoNotOverflow) {
  // Equal weights on values of one feature, and a query that lies along its keys.
  const Array q = filled({1, 256}, 3);
  const Array k = filled({512, 256}, -2);
  const Array v = filled({512, 1}, -7);
  for_each_context([&](const Context& context) {
    EXPECT_TRUE(matches(in_one_pass(context, {q, k, v}, {{1, 1, 256, 1, true}}), {-7}, 1e-3));
  });
}

TEST(Attention, ACacheGrowsWithUseAndStopsAtItsWindow) {
  const auto bytes_after = [](size_t tokens, size_t window) {
    const Averaging means(std::vector(50, 1.0F), {true, window});
    const Context context({.threads = 1});
    KvCache cache;
    Array y({50, 1});
    for (size_t first = 0; first < tokens; first += 50) {
      run_attention(context, means.inputs, means.spec, {{{50, 50, first, &cache}}}, y);
    }
    EXPECT_TRUE(cache.can_resume_at(tokens - 1));
    EXPECT_FALSE(cache.can_resume_at(tokens + 1));
    EXPECT_EQ(cache.can_resume_at(20), window == 0 || tokens == 50);
    return cache.bytes();
  };
  EXPECT_LT(bytes_after(50, 0), bytes_after(600, 0));
  EXPECT_LT(bytes_after(50, 0), 32 << 10);
  EXPECT_EQ(bytes_after(50, 10), bytes_after(2000, 10));
}

TEST(Attention, AlibiSlopesAreThoseOfThePaper) {
  EXPECT_THAT(alibi_slopes(4), ::testing::ElementsAre(0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8));
  EXPECT_THAT(alibi_slopes(6),
              ::testing::ElementsAre(0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8, 0x1p-1, 0x1p-3));
}

}  // namespace
}  // namespace fuselet::test
