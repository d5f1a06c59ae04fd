// What operators refuse, and what they do with nothing.
#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

class Arguments : public ::testing::Test {
 protected:
  // No test here gives an operator reason to write.
  void TearDown() override { EXPECT_TRUE(same_bits(result_, filled({4, 8}, 7))); }

  void linear_into(ConstMatrix input, Matrix output, std::vector<Step> steps = {}) const {
    const Segment segment{{&weight, steps}, output};
    linear(context, input, {.segments = {&segment, 1}}, workspace);
  }

 private:
  Array input_ = random_array({4, 8}, 1);
  Array result_ = filled({4, 8}, 7);

 public:
  const Context context;
  const Buffer workspace{1 << 20};
  const Matrix x = input_;
  const Matrix y = result_;
  const Matrix halves{x.data, DType::f16, 4, 8, 8};
  const PackedWeight weight{context, Array({8, 8})};
  const std::array<float, 3> three{};
  const Attention two_heads{.heads = {2, 2, 4, 4}, .mask = {.causal = true}};
};

TEST_F(Arguments, TensorsFoldIntoRowsWithoutACopy) {
  const ConstMatrix folded = ConstTensor(x.data, DType::f32, {2, 2, 5}, {16, 8, 1});
  EXPECT_EQ(std::tuple(folded.data, folded.rows, folded.width, folded.stride),
            std::tuple(x.data, 4, 5, 8));
  EXPECT_REFUSED(softmax(context, ConstTensor(x.data, DType::f32, {4, 8}, {1, 4}), y),
                 "[4, 8] with strides [1, 4] is not made of contiguous");
  EXPECT_REFUSED(softmax(context, ConstTensor(x.data, DType::f32, {2, 2, 5}, {17, 8, 1}), y),
                 "evenly spaced");
  EXPECT_REFUSED(Dims({1, 1, 1, 1, 1}), "at most 4");
  EXPECT_REFUSED(Array({size_t{1} << 40, size_t{1} << 40}), "too large");
}

TEST_F(Arguments, OfRowwiseOperators) {
  EXPECT_REFUSED(softmax(context, x.take_rows(0, 3), y), "y is f32 [4, 8], but must be f32 [3, 8]");
  EXPECT_REFUSED(softmax(context, halves, y), "must be f16");
  EXPECT_REFUSED(softmax(context, {x.data, DType::i32, 4, 8, 8}, y), "f32, f16 or bf16");
  EXPECT_REFUSED(softmax(context, {nullptr, DType::f32, 4, 8, 8}, y), "x has no data");
  EXPECT_REFUSED(softmax(context, {x.data, DType::f32, 4, 8, 7}, y), "only 7 apart");
  EXPECT_REFUSED(softmax(context, y.take_rows(0, 3), y.take_rows(1, 3)), "overlaps");
  EXPECT_REFUSED(softmax(context, y.take_columns(0, 5), y.take_columns(3, 5)), "overlaps");
  EXPECT_REFUSED(rms_norm(context, x, three, 0, y), "has 3 values, but must have 8");
  EXPECT_REFUSED(layer_norm(context, x, {}, three, 0, y), "has 3 values, but must have 8");
  EXPECT_REFUSED(normalize(context, x, {.group = 3}, y), "not whole groups of 3");
  for (const float bad : {-1.0F, kNaN}) {
    EXPECT_REFUSED(normalize(context, x, {.eps = bad}, y), "eps");
  }
  for (const float bad : {0.0F, kNaN, kInf}) {
    EXPECT_REFUSED(apply(context, x, {Function::softcap, bad}, y), "the cap");
  }
  EXPECT_REFUSED(combine(context, x, Binary::add, x.take_rows(0, 2), y), "b is f32 [2, 8]");
  EXPECT_REFUSED(combine(context, x, Binary::add, y.take_rows(0, 1), y), "overlaps");
  EXPECT_REFUSED(pool(x, Pooling::mean, y), "must be f32 [1, 8]");
}

TEST_F(Arguments, OfLayoutOperatorsAndRope) {
  EXPECT_REFUSED(transpose(context, x, y), "must be f32 [8, 4]");
  EXPECT_REFUSED(transpose(context, y.take_columns(0, 4), y.take_columns(0, 4)), "overlaps");
  EXPECT_REFUSED(copy(context, y, y), "overlaps");
  EXPECT_REFUSED(convert(context, Array({8, 4}), {y.row(0), {4, 8}}), "x is [8, 4], but y is");
  EXPECT_REFUSED(convert(context, {x.data, DType::i8, {4, 8}, {1}}, {y.row(0), {4, 8}}), "stride");
  EXPECT_REFUSED(rope(context, x, {3, 2, Pairs::half, x}, y), "not whole heads of 3");
  EXPECT_REFUSED(rope(context, x, {4, 3, Pairs::half, x}, y), "rotary_dim is 3");
  EXPECT_REFUSED(rope(context, x, {4, 4, Pairs::half, x.take_rows(0, 1)}, y), "angles");
}

TEST_F(Arguments, OfLinear) {
  EXPECT_REFUSED(PackedWeight(context, x.take_rows(0, 0)), "empty");
  EXPECT_REFUSED(linear_into(x.take_columns(0, 7), y), "7 features, but the weight takes 8");
  EXPECT_REFUSED(linear_into(x, y.take_rows(0, 3)), "must be f32 [4, 8]");
  EXPECT_REFUSED(linear_into(halves, y), "x is f16");
  EXPECT_REFUSED(linear_into(y, y), "overlaps");
  EXPECT_REFUSED(linear_into(x, y, {Bias{three}}), "the bias has 3 values");
  EXPECT_REFUSED(linear_into(x, y, {Gate{}}), "needs a gate");
  EXPECT_REFUSED(linear_into(x, y, {Norm{}}), "group");
  EXPECT_REFUSED(linear_into(x, y, {Combine{Binary::add, x.take_rows(0, 2)}}), "operand");
  EXPECT_REFUSED(linear(context, x, {}, workspace), "no segment");
  const Segment twice[] = {{{&weight}, y}, {{&weight}, y}};
  EXPECT_REFUSED(linear(context, x, {.segments = {twice, 1}}, {}), "workspace of 0 bytes");
  EXPECT_REFUSED(linear(context, x, {.segments = twice}, workspace), "overlap");
  EXPECT_REFUSED(linear(context, x, {Norm{}, {twice, 1}, y}, workspace), "overlap");
  for (const int32_t id : {-1, 8}) {
    EXPECT_REFUSED(gather(context, weight, {{0, 1, 2, id}}, y), "outside the table's 0 to 7");
  }
}

TEST_F(Arguments, OfAttention) {
  const auto run = [&](const Attention& spec, const Sequence& sequence) {
    attention(context, {x, x, x}, spec, {&sequence, 1}, y, workspace);
  };
  EXPECT_REFUSED(run({{3, 2, 4, 4}}, {4, 4}), "3 query heads cannot share 2");
  EXPECT_REFUSED(run({{2, 0, 4, 4}}, {4, 4}), "must be positive");
  EXPECT_REFUSED(run({{2, 1, 4, 4}}, {4, 4}), "k is f32 [4, 8], but must be f32 [4, 4]");
  EXPECT_REFUSED(run(two_heads, {3, 4}), "q is f32 [4, 8], but must be f32 [3, 8]");
  EXPECT_REFUSED(run({.heads = two_heads.heads, .slopes = three}, {4, 4}), "3 slopes for 2 heads");
  for (const float bad : {-1.0F, kNaN, kInf}) {
    EXPECT_REFUSED(run({.heads = two_heads.heads, .softcap = bad}, {4, 4}), "cap");
  }
  EXPECT_REFUSED(attention(context, {x, x, x}, two_heads, {{{4, 4}}}, y, {}), "workspace");
  EXPECT_REFUSED(attention(context, {y, x, x}, two_heads, {{{4, 4}}}, y, workspace), "overlaps");
  EXPECT_REFUSED(scores(context, x, x, two_heads.heads, {{{4, 4}}}, {y.row(0), 31}, workspace),
                 "31 scores, but there must be 32");
}

TEST_F(Arguments, OfACache) {
  KvCache cache;
  Array first({4, 8});
  attention(context, {x, x, x}, two_heads, {{{4, 4, 0, &cache}}}, first, workspace);
  const auto resume = [&](const Attention& spec, size_t position, ConstMatrix keep = {}) {
    attention(context, {x, x, x, keep}, spec, {{{4, 4, position, &cache}}}, y, workspace);
  };
  EXPECT_REFUSED(resume(two_heads, 5), "does not hold the keys before position 5");
  EXPECT_REFUSED(resume({.heads = {1, 1, 8, 8}}, 4), "the cache was filled");
  EXPECT_REFUSED(resume({.heads = two_heads.heads, .mask = {true, 2}}, 4), "the cache was filled");
  EXPECT_REFUSED(resume(two_heads, 4, x.take_columns(0, 1)), "the cache was filled");
}

TEST_F(Arguments, MayBeEmpty) {
  for (const auto& [rows, width] : {std::pair{0, 8}, {4, 0}, {0, 0}}) {
    const ConstMatrix none(nullptr, DType::f32, rows, width, width);
    const Matrix to = y.block(0, rows, 0, width);
    normalize(context, none, {.centred = true}, to);
    softmax(context, none, to);
    apply(context, none, {Function::exp}, to);
    combine(context, none, Binary::add, none, to);
    copy(context, none, to);
    transpose(context, none, {y.data, DType::f32, size_t(width), size_t(rows), 8});
  }
  const Matrix none = x.take_rows(0, 0);
  const Matrix to = y.take_rows(0, 0);
  linear_into(none, to);
  gather(context, weight, {}, to);
  rope(context, none, {4, 4, Pairs::half, none}, to);
  attention(context, {none, none, none}, two_heads, {}, to, workspace);
  attention(context, {none, x, x}, two_heads, {{{0, 4}}}, to, workspace);
}

}  // namespace
}  // namespace fuselet::test
