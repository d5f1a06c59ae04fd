#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

Array turned(const Context& context, Array x, Pairs pairs, size_t position) {
  const size_t dim = x.shape[1];
  const Rotations rotations(rope_frequencies(dim, 10000), pairs);
  Array angles({x.shape[0], rotations.width()});
  rotations.fill(position, angles);
  rope(context, x, {dim, dim, pairs, angles}, x);
  return x;
}

TEST(Rope, MatchesTheReference) {
  const std::pair<size_t, size_t> dims[] = {{2, 2},   {7, 4},   {16, 16}, {24, 24},  {34, 34},
                                            {64, 64}, {64, 16}, {80, 30}, {256, 256}};
  size_t index = 0;
  for (const auto& [head_dim, rotary_dim] : dims) {
    for (const Pairs pairs : {Pairs::half, Pairs::adjacent}) {
      const size_t rows = 1 + ++index * 5 % 37;
      const size_t position = index * index * 401;
      const std::vector frequencies = rope_frequencies(rotary_dim, 1e5);
      const Rotations rotations(frequencies, pairs, 1.25);
      const Guarded angles(rows, rotations.width(), placement(index));
      rotations.fill(position, angles);
      const Guarded x(random_array({rows, 2 * head_dim}, index), placement(index / 3));
      const Values expected =
          reference::rope(widen(x), head_dim, pairs, frequencies, 1.25, position);
      const Rope spec{head_dim, rotary_dim, pairs, angles};
      for_each_context([&](const Context& context) {
        const Guarded y(rows, x->width, placement(index));
        rope(context, x, spec, y);
        EXPECT_TRUE(matches(y, expected, 5e-7));
        const Guarded both(x, Placement::dense_at_end);
        rope(context, both, spec, both);
        EXPECT_TRUE(same_bits(both, y));
      });
    }
  }
}

TEST(Rope, PairsFeaturesAndWorksOutAnglesInDouble) {
  for_each_context([](const Context& context) {
    const Array x = row_of({1, 0, 0, 0});
    EXPECT_TRUE(matches(turned(context, x, Pairs::half, 1), {0.540302F, 0, 0.841471F, 0}));
    EXPECT_TRUE(matches(turned(context, x, Pairs::adjacent, 1), {0.540302F, 0.841471F, 0, 0}));
    EXPECT_NEAR(turned(context, x, Pairs::half, 15962).values[0], -0.908016, 1e-6);
  });
}

TEST(Rope, BitsDependOnThePositionAlone) {
  const Array x = random_array({70, 24}, 1);
  expect_same_bits_on_every_schedule([&](const Context& context) {
    Array y = turned(context, x, Pairs::half, 1000);
    Array tail({33, 24});
    copy(context, ConstMatrix(x).take_rows(37, 33), tail);
    EXPECT_TRUE(
        same_bits(turned(context, tail, Pairs::half, 1037), ConstMatrix(y).take_rows(37, 33)));
    return y;
  });
}

}  // namespace
}  // namespace fuselet::test
