// Causal attention. Names end in HEADSxQUERIESxHEAD_DIM, and +DEPTH for the keys already cached.
#include <fmt/format.h>

#include <cmath>

#include "bench/kernels/case.h"

namespace fuselet::kernel_bench {
namespace {

using ops::Context;

struct AttentionSize {
  size_t heads;
  size_t kv_heads;
  size_t queries;
  size_t head_dim;
  size_t depth = 0;
  bool narrow = false;
};

class AttentionData {
 public:
  explicit AttentionData(AttentionSize size)
      : attention_{.heads = {size.heads, size.kv_heads, size.head_dim, size.head_dim, size.narrow},
                   .scale = 1 / std::sqrt(float(size.head_dim)),
                   .mask = {.causal = true}},
        q_(size.queries, size.heads * size.head_dim),
        k_(size.queries, size.kv_heads * size.head_dim),
        v_(k_->rows, k_->width, DType::f32, 2),
        y_(q_->rows, q_->width),
        sequence_{size.queries, size.queries, size.depth, size.depth > 0 ? &cache_ : nullptr} {
    if (size.depth == 0) return;
    const Context context;
    const Values past(size.depth, k_->width);
    const Values queries(size.depth, q_->width);
    const Values results(size.depth, q_->width);
    const std::array all{ops::Sequence{size.depth, size.depth, 0, &cache_}};
    ops::attention(context, {queries, past, past}, attention_, all, results,
                   workspace(context, all));
  }

  void online(const Context& context) {
    const ops::Sequences one(&sequence_, 1);
    ops::attention(context, {q_, k_, v_}, attention_, one, y_, workspace(context, one));
  }

  /// Without a cache only.
  void in_stages(const Context& context) {
    const ops::Sequences one(&sequence_, 1);
    const ops::Heads& heads = attention_.heads;
    scores_.resize(ops::score_count(heads.query_heads, one));
    const ops::Matrix rows(scores_.data(), scores_.size() / k_->rows, k_->rows);
    ops::scores(context, q_, k_, heads, one, scores_, workspace(context, one));
    ops::apply(context, rows, {ops::Function::scale, attention_.scale}, rows);
    ops::mask_scores(context, scores_, attention_, {}, one, scores_, workspace(context, one));
    ops::softmax(context, rows, rows);
    ops::attend(context, scores_, v_, heads, one, y_, workspace(context, one));
  }

 private:
  ops::Workspace workspace(const Context& context, ops::Sequences sequences) {
    return scratch_(
        ops::attention_workspace(context, attention_.heads, ops::AttentionExtent::of(sequences)));
  }

  ops::Attention attention_;
  Values q_;
  Values k_;
  Values v_;
  Values y_;
  ops::KvCache cache_;
  ops::Sequence sequence_;
  std::vector<float> scores_;
  Scratch scratch_;
};

void add(Cases& cases, AttentionSize size) {
  const auto prepare = [=] {
    const auto data = std::make_shared<AttentionData>(size);
    return Runs{[=](const Context& context) { data->online(context); },
                [=](const Context& context) { data->in_stages(context); }};
  };
  const double seen = double(size.depth) + double(size.queries + 1) / 2;
  const size_t rows = size.heads * size.queries + size.kv_heads * (size.depth + size.queries);
  const bool scores_fit = size.depth == 0 && size.queries <= 1024;
  cases.push_back({.name = fmt::format("attention{}/{}x{}x{}{}", size.narrow ? "_int16" : "",
                                       size.heads, size.queries, size.head_dim,
                                       size.depth > 0 ? fmt::format("+{}", size.depth) : ""),
                   .flops = 4 * seen * double(size.heads * size.queries * size.head_dim),
                   .bytes = double(2 * rows * size.head_dim * (size.narrow ? 2 : 4)),
                   .prepare = prepare,
                   .rival = scores_fit ? "in_stages" : "",
                   .integer_bits = size.narrow ? 16 : 0});
}

}  // namespace

void add_attention_cases(Cases& cases) {
  for (const size_t head_dim : {24, 32, 40, 48, 64, 72, 80, 96, 128, 192, 256}) {
    add(cases, {8, 8, 1024, head_dim});
    add(cases, {8, 8, 1, head_dim, 1024});
  }
  add(cases, {8, 8, 4096, 64});
  // Three query heads for each KV head, as in SmolLM2-135M.
  for (const size_t queries : {16, 128, 512, 577}) add(cases, {9, 3, queries, 64});
  for (const size_t queries : {1, 16}) add(cases, {9, 3, queries, 64, 512});
  for (const size_t queries : {1, 2, 3, 5, 8, 13, 17, 31, 33, 63, 512}) {
    for (const bool narrow : {false, true}) add(cases, {9, 3, queries, 64, 4096, narrow});
  }
}

}  // namespace fuselet::kernel_bench
