// Attention and its stages all pack the new keys first, and then deal out blocks of queries.
#include "fuselet/ops/attention.h"

#include <bit>
#include <cmath>

#include "ops/checks.h"
#include "ops/key_packer.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

constexpr size_t kPackRows = 16;
/// With no more (token, head) rows than this, threads may share out the keys too.
constexpr size_t kMostSplitRows = 512;

/// Where one sequence's things start. The entry after the last sequence holds the totals.
struct Start {
  size_t query;
  size_t key;
  size_t score;
  size_t pack_task;
  size_t query_block;
  KeyStore store;
};

size_t group_of(const Heads& heads) { return heads.query_heads / heads.kv_heads; }

struct AttentionLayout {
  Start* starts;
  float* stores;
  size_t scratch_size;
  float* scratch;
  float* partials;

  AttentionLayout(const Context& context, const Heads& heads, const AttentionExtent& extent,
                  Carver& carver) {
    require(heads.kv_heads > 0 && heads.query_heads > 0 && heads.query_heads % heads.kv_heads == 0,
            "attention: {} query heads cannot share {} key heads evenly", heads.query_heads,
            heads.kv_heads);
    starts = carver.take<Start>(extent.sequences + 1);
    // The stages are never narrow, and the smallest heads take more room when they are.
    const Heads wide{heads.query_heads, heads.kv_heads, heads.key_dim, heads.value_dim};
    stores = carver.take<float>(checked_product(
        extent.uncached_keys + extent.sequences * kPanel,
        std::max(KeyPacker::floats_per_key(heads), KeyPacker::floats_per_key(wide))));
    const size_t rows =
        std::min(context.tuning().query_rows + group_of(heads), extent.queries * group_of(heads));
    scratch_size = attention_scratch(rows, heads);
    scratch = carver.take<float>(context.threads() * scratch_size);
    const size_t split_rows = std::min(extent.queries * heads.query_heads, kMostSplitRows);
    partials = carver.take<float>(split_rows * ceil_div(extent.longest, kKeyBlock) *
                                  partial_stride(heads.value_dim));
  }
};

class AttentionCall {
 public:
  /// A task takes `heads_per_task` query heads. Matrices without data are not used.
  AttentionCall(const Context& context, const AttentionInputs& inputs, const Attention& attention,
                Sequences sequences, const Matrix& y, size_t heads_per_task, Workspace workspace)
      : context_(context),
        inputs_(inputs),
        attention_(attention),
        heads_(attention.heads),
        sequences_(sequences),
        y_(y),
        heads_per_task_(heads_per_task),
        extent_(AttentionExtent::of(sequences)),
        carver_(workspace),
        layout_(context, heads_, extent_, carver_),
        packer_(heads_, inputs.keep.data != nullptr),
        block_tokens_(ceil_div(context.tuning().query_rows, heads_per_task)) {
    find_starts();
    check();
    pack();
  }

  size_t score_count() const { return totals().score; }
  size_t task_count() const { return totals().query_block * heads_.query_heads / heads_per_task_; }

  size_t workers() const {
    const size_t depth = heads_.key_dim + heads_.value_dim + 16;
    // A few queries are bound by reading the keys, and a query costs as much as 24 keys by itself.
    const size_t pairs = score_count() + 3 * heads_.kv_heads * extent_.longest * sequences_.size() +
                         24 * extent_.queries * heads_.query_heads;
    return context_.workers_for(double(pairs * depth) * kMultiplyAddNanoseconds);
  }

  /// Calls `body(task, offset of its scores)`.
  template <class Body>
  void for_tasks(const Body& body) const {
    context_.for_each(task_count(), workers(), [&](size_t index, size_t worker) {
      const Task task = task_at(index, worker);
      body(task.work, task.score);
    });
  }

  bool should_split_keys() const {
    return workers() > 1 && task_count() < tasks_for(workers()) && extent_.longest > kKeyBlock &&
           extent_.queries * heads_.query_heads <= kMostSplitRows;
  }

  void attend_with_split_keys() const {
    const AttentionKernels& kernels = context_.kernels().attention;
    const size_t stride = partial_stride(heads_.value_dim);
    const size_t most_blocks = ceil_div(extent_.longest, kKeyBlock);
    const size_t parts = std::min(most_blocks, 2 * tasks_for(workers()));
    const auto partials = [&](const Task& task) {
      return layout_.partials + task.first_row * most_blocks * stride;
    };
    context_.for_each(task_count() * parts, workers(), [&](size_t index, size_t worker) {
      const Task task = task_at(index / parts, worker);
      const Share share(task.blocks, parts, index % parts);
      if (share.count == 0) return;
      const size_t first = task.first_block + share.first;
      kernels.attend_blocks(task.work, first, first + share.count,
                            partials(task) + share.first * task.rows * stride);
    });
    const size_t merged = extent_.queries * heads_.query_heads * most_blocks * stride;
    context_.for_each(task_count(), context_.workers_for(double(merged) * kMathNanoseconds),
                      [&](size_t index, size_t worker) {
                        const Task task = task_at(index, worker);
                        kernels.merge_blocks(task.work, task.blocks, partials(task));
                      });
  }

 private:
  struct Task {
    AttentionTask work;
    size_t score;
    /// Among the (token, head) rows of all tasks.
    size_t first_row;
    size_t rows;
    /// The blocks of keys that it may see.
    size_t first_block;
    size_t blocks;
  };

  const Start& totals() const { return layout_.starts[sequences_.size()]; }

  /// The sequence in whose range of `counter` the index lies.
  size_t sequence_at(size_t Start::* counter, size_t index) const {
    const std::span starts(layout_.starts, sequences_.size());
    return std::ranges::upper_bound(starts, index, {}, counter) - starts.begin() - 1;
  }

  void find_starts() {
    Start next{};
    float* free = layout_.stores;
    for (size_t i = 0; i < sequences_.size(); ++i) {
      const Sequence& sequence = sequences_[i];
      next.store = {free, round_up(sequence.keys + (sequence.keys == 0 ? 1 : 0), kPanel)};
      if (sequence.cache == nullptr)
        free += next.store.capacity * KeyPacker::floats_per_key(heads_);
      layout_.starts[i] = next;
      next.query += sequence.queries;
      next.key += sequence.keys;
      next.score += heads_.query_heads * sequence.queries * sequence.all_keys();
      next.pack_task += ceil_div(sequence.keys, kPackRows);
      next.query_block += ceil_div(sequence.queries, block_tokens_);
    }
    layout_.starts[sequences_.size()] = next;
  }

  void check() const {
    if (heads_.key_dim != 0) {
      check_matrix("attention: q", inputs_.q, totals().query, heads_.query_heads * heads_.key_dim);
      check_matrix("attention: k", inputs_.k, totals().key, heads_.kv_heads * heads_.key_dim);
    }
    if (heads_.value_dim != 0) {
      check_matrix("attention: v", inputs_.v, totals().key, heads_.kv_heads * heads_.value_dim);
      check_matrix("attention: y", y_, totals().query, heads_.query_heads * heads_.value_dim);
      check_apart("attention", inputs_.q, y_);
    }
    if (inputs_.keep.data != nullptr)
      check_matrix("attention: keep", inputs_.keep, totals().key, 1);
    require(attention_.slopes.empty() || attention_.slopes.size() == heads_.query_heads,
            "attention: there are {} slopes for {} heads", attention_.slopes.size(),
            heads_.query_heads);
    if (attention_.softcap != 0) check_unary({Function::softcap, attention_.softcap});
  }

  void pack() const {
    // Stages read every key, so only the whole can forget those behind its window.
    const size_t window = heads_.key_dim != 0 ? attention_.mask.window : 0;
    for (size_t i = 0; i < sequences_.size(); ++i) {
      if (sequences_[i].cache == nullptr) continue;
      layout_.starts[i].store = packer_.reserve(sequences_[i], window);
    }
    const size_t floats = totals().key * KeyPacker::floats_per_key(heads_);
    context_.for_each(totals().pack_task, context_.workers_for(double(floats) * kMathNanoseconds),
                      [&](size_t task, size_t /*worker*/) {
                        const size_t i = sequence_at(&Start::pack_task, task);
                        const Start& start = layout_.starts[i];
                        const size_t first = (task - start.pack_task) * kPackRows;
                        packer_.append(context_.kernels(), inputs_, start.key + first,
                                       std::min(kPackRows, sequences_[i].keys - first),
                                       sequences_[i].past_keys() + first, start.store);
                      });
  }

  Task task_at(size_t index, size_t worker) const {
    const size_t head_groups = heads_.query_heads / heads_per_task_;
    const size_t i = sequence_at(&Start::query_block, index / head_groups);
    const Sequence& sequence = sequences_[i];
    const Start& start = layout_.starts[i];
    const size_t blocks = ceil_div(sequence.queries, block_tokens_);
    index -= start.query_block * head_groups;
    const size_t head = index / blocks * heads_per_task_;
    // Under a causal mask late queries cost the most, so they go first.
    const size_t first = (blocks - 1 - index % blocks) * block_tokens_;
    const size_t tokens = std::min(block_tokens_, sequence.queries - first);
    const auto columns = [&]<class M>(const M& matrix, size_t dim) {
      return dim == 0
                 ? M(nullptr, DType::f32, tokens, 0, 0)
                 : matrix.block(start.query + first, tokens, head * dim, heads_per_task_ * dim);
    };
    const size_t keys = sequence.all_keys();
    const size_t position = sequence.position + first;
    const size_t window = attention_.mask.window;
    const size_t first_key = window != 0 && position >= window ? position + 1 - window : 0;
    const size_t first_block = std::min(first_key, keys) / kKeyBlock;
    return {.work = {.attention = &attention_,
                     .q = columns(inputs_.q, heads_.key_dim),
                     .y = columns(y_, heads_.value_dim),
                     .first_head = head,
                     .first_position = position,
                     .history = packer_.head(start.store, head / group_of(heads_)),
                     .key_count = keys,
                     .scratch = layout_.scratch + worker * layout_.scratch_size},
            .score = start.score + (head * sequence.queries + first) * keys,
            .first_row = start.query * heads_.query_heads + head * sequence.queries +
                         first * heads_per_task_,
            .rows = tokens * heads_per_task_,
            .first_block = first_block,
            .blocks = ceil_div(keys, kKeyBlock) - first_block};
  }

  const Context& context_;
  AttentionInputs inputs_;
  Attention attention_;
  Heads heads_;
  Sequences sequences_;
  Matrix y_;
  size_t heads_per_task_;
  AttentionExtent extent_;
  Carver carver_;
  AttentionLayout layout_;
  KeyPacker packer_;
  size_t block_tokens_;
};

void check_scores(std::span<const float> scores, const Heads& heads, Sequences sequences) {
  const size_t count = score_count(heads.query_heads, sequences);
  require(scores.size() == count, "attention: there are {} scores, but there must be {}",
          scores.size(), count);
}

}  // namespace

AttentionExtent AttentionExtent::of(Sequences sequences) {
  AttentionExtent extent{.sequences = sequences.size()};
  for (const Sequence& sequence : sequences) {
    extent.queries += sequence.queries;
    extent.uncached_keys += sequence.cache == nullptr ? sequence.keys : 0;
    extent.longest = std::max(extent.longest, sequence.all_keys());
  }
  return extent;
}

size_t attention_workspace(const Context& context, const Heads& heads,
                           const AttentionExtent& extent) {
  Carver counter;
  const AttentionLayout layout(context, heads, extent, counter);
  return counter.bytes_needed();
}

void attention(const Context& context, const AttentionInputs& inputs, const Attention& attention,
               Sequences sequences, Matrix y, Workspace workspace) {
  const Heads& heads = attention.heads;
  require(heads.key_dim > 0 && heads.value_dim > 0 && heads.kv_heads > 0,
          "attention: key_dim, value_dim and kv_heads must be positive");
  const AttentionCall call(context, inputs, attention, sequences, y, group_of(heads), workspace);
  if (call.should_split_keys()) return call.attend_with_split_keys();
  call.for_tasks(
      [&](const AttentionTask& task, size_t) { context.kernels().attention.attention(task); });
}

size_t score_count(size_t query_heads, Sequences sequences) {
  size_t pairs = 0;
  for (const Sequence& sequence : sequences) {
    pairs += checked_product(sequence.queries, sequence.all_keys());
  }
  return checked_product(query_heads, pairs);
}

void scores(const Context& context, ConstMatrix q, ConstMatrix k, const Heads& heads,
            Sequences sequences, std::span<float> y, Workspace workspace) {
  require(heads.key_dim > 0, "scores: key_dim must be positive");
  check_scores(y, heads, sequences);
  const Attention stage{.heads = {heads.query_heads, heads.kv_heads, heads.key_dim, 0}};
  AttentionCall(context, {.q = q, .k = k}, stage, sequences, {}, 1, workspace)
      .for_tasks([&](const AttentionTask& task, size_t first) {
        context.kernels().attention.scores(task, y.data() + first);
      });
}

void mask_scores(const Context& context, std::span<const float> x, const Attention& attention,
                 ConstMatrix keep, Sequences sequences, std::span<float> y, Workspace workspace) {
  check_scores(x, attention.heads, sequences);
  check_scores(y, attention.heads, sequences);
  const Attention stage{.heads = {.query_heads = attention.heads.query_heads},
                        .slopes = attention.slopes,
                        .mask = attention.mask};
  AttentionCall(context, {.keep = keep}, stage, sequences, {}, 1, workspace)
      .for_tasks([&](const AttentionTask& task, size_t first) {
        context.kernels().attention.mask(task, x.data() + first, y.data() + first);
      });
}

void attend(const Context& context, std::span<const float> weights, ConstMatrix v,
            const Heads& heads, Sequences sequences, Matrix y, Workspace workspace) {
  require(heads.value_dim > 0, "attend: value_dim must be positive");
  check_scores(weights, heads, sequences);
  const Attention stage{.heads = {heads.query_heads, heads.kv_heads, 0, heads.value_dim}};
  AttentionCall(context, {.v = v}, stage, sequences, y, 1, workspace)
      .for_tasks([&](const AttentionTask& task, size_t first) {
        context.kernels().attention.attend(task, weights.data() + first);
      });
}

std::vector<float> alibi_slopes(size_t heads) {
  // Heads beyond a power of two take every other slope of the next power.
  const size_t power = std::bit_floor(heads);
  std::vector<float> slopes(heads);
  for (size_t head = 0; head < heads; ++head) {
    const double step = head < power ? double(head + 1) : double(head - power) + 0.5;
    slopes[head] = float(std::exp2(-8 * step / double(power)));
  }
  return slopes;
}

}  // namespace fuselet::ops
