#include "fuselet/perplexity.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "fuselet/ops/rowwise.h"
#include "models/boundary.h"
#include "models/text/logits.h"
#include "models/text/model_traits.h"
#include "models/text/parallel.h"

namespace fuselet {
namespace {

constexpr size_t kDefaultContext = 512;

/// Enough rows for full speed, as far as their logits stay within about 128 MiB.
size_t step_rows(size_t vocabulary) {
  return std::clamp<size_t>((size_t{32} << 20) / vocabulary, 128, 512);
}

/// Of one token, or summed over many.
struct Scores {
  double count = 0;
  double surprise = 0;
  double reference_surprise = 0;
  double divergence = 0;
  double agreed = 0;

  void operator+=(const Scores& other) {
    count += other.count;
    surprise += other.surprise;
    reference_surprise += other.reference_surprise;
    divergence += other.divergence;
    agreed += other.agreed;
  }
};

/// Scores rows of logits on one thread.
class RowScorer {
 public:
  explicit RowScorer(std::string_view isa) : context_({.threads = 1, .isa = std::string(isa)}) {}

  /// `theirs` are the reference's, or empty.
  Scores score(std::span<const float> ours, std::span<const float> theirs, int32_t target) {
    const auto [likeliest, log_total] = weigh(ours);
    if (theirs.empty()) return {1, log_total - ours[target]};
    const auto [their_likeliest, their_log_total] = weigh(theirs);
    const double shift = their_log_total - log_total;
    return {1, log_total - ours[target], their_log_total - theirs[target],
            text::weighted_difference(weights_, theirs.data(), ours.data(), float(shift)) +
                (float(shift) - shift),
            likeliest == their_likeliest ? 1.0 : 0.0};
  }

 private:
  /// Leaves the probabilities in `weights_`. Returns the likeliest token, and the logarithm of the
  /// sum of the logits' exponentials.
  std::pair<size_t, double> weigh(std::span<const float> logits) {
    const size_t likeliest = text::argmax(logits);
    weights_.resize(logits.size());
    ops::softmax(context_, {logits.data(), 1, logits.size()}, {weights_.data(), 1, logits.size()});
    return {likeliest, logits[likeliest] - std::log(double(weights_[likeliest]))};
  }

  ops::Context context_;
  std::vector<float> weights_;
};

/// Feeds windows to one model, a step at a time.
class Reader {
 public:
  Reader(const Model& model, const PerplexityOptions& options)
      : vocabulary(text::output_width(model, "logits", "perplexity")),
        session(model, options.session),
        cancel_(options.cancel) {}

  void step(std::span<const int32_t> ids, bool scored) {
    logits_.resize(std::max(logits_.size(), (scored ? ids.size() : 1) * vocabulary));
    session.step({{"ids", {ids.data(), {ids.size()}}}},
                 {{"logits", {logits_.data(), {scored ? ids.size() : 1, vocabulary}}}},
                 {.last_only = !scored, .cancel = cancel_});
  }

  std::span<const float> logits(size_t row) const {
    return std::span(logits_).subspan(row * vocabulary, vocabulary);
  }

  const size_t vocabulary;
  Session session;

 private:
  const std::atomic<bool>* cancel_;
  std::vector<float> logits_;
};

class Scorer {
 public:
  Scorer(const Model& model, const PerplexityOptions& options)
      : model_(model, options), rope_switch_(text::rope_switch(model)) {
    if (!options.reference) return;
    const Reader& reference = reference_.emplace(*options.reference, options);
    require(reference.vocabulary == model_.vocabulary,
            "the model's vocabulary has {} tokens, but the reference's has {}", model_.vocabulary,
            reference.vocabulary);
    rope_switch_ = std::min(rope_switch_, text::rope_switch(*options.reference));
  }

  size_t vocabulary() const { return model_.vocabulary; }

  /// Scores the window's tokens from `skip` on.
  void add(std::span<const int32_t> window, size_t skip) {
    model_.session.reset();
    if (reference_) reference_->session.reset();
    const size_t inputs = window.size() - 1;
    const bool at_once = inputs > rope_switch_;
    for (size_t first = 0, count = 0; first < inputs; first += count) {
      const bool scored = at_once || first + 1 >= skip;
      count = at_once  ? inputs
              : scored ? std::min(step_rows(vocabulary()), inputs - first)
                       : skip - 1;
      model_.step(window.subspan(first, count), scored);
      if (reference_) reference_->step(window.subspan(first, count), scored);
      if (!scored) continue;
      const size_t skipped = std::max(skip, first + 1) - (first + 1);
      score(skipped, window.subspan(first + 1 + skipped, count - skipped));
    }
  }

  Perplexity result() const {
    const auto [count, surprise, reference_surprise, divergence, agreed] = total_;
    text::require_finite(surprise + reference_surprise + divergence);
    Perplexity result{.perplexity = std::exp(surprise / count), .scored_tokens = size_t(count)};
    if (reference_) {
      // Rounding can take the divergence of a model from itself just below zero.
      result.comparison = {std::exp(reference_surprise / count), std::max(divergence / count, 0.0),
                           agreed / count};
    }
    return result;
  }

 private:
  /// The last step's rows from `first_row` on should predict `targets`.
  void score(size_t first_row, std::span<const int32_t> targets) {
    const ops::Context& context = model_.session.context();
    while (workers_.size() < context.threads()) workers_.emplace_back(context.isa());
    std::vector<Scores> rows(targets.size());
    text::in_parallel(context, rows.size(), [&](size_t i, size_t worker) {
      const auto theirs = reference_ ? reference_->logits(first_row + i) : std::span<const float>();
      rows[i] = workers_[worker].score(model_.logits(first_row + i), theirs, targets[i]);
    });
    for (const Scores& row : rows) total_ += row;  // in order, whatever the thread count
  }

  Reader model_;
  std::optional<Reader> reference_;
  size_t rope_switch_;
  std::deque<RowScorer> workers_;
  Scores total_;
};

size_t choose_context(const Model& model, const PerplexityOptions& options) {
  size_t context = options.context != 0 ? options.context : kDefaultContext;
  for (const size_t limit : {model.origin().context_length,
                             options.reference ? options.reference->origin().context_length : 0}) {
    if (limit == 0 || context <= limit) continue;
    require(options.context == 0, "a window of {} tokens is more than the model's context of {}",
            context, limit);
    context = limit;
  }
  return context;
}

/// Each window begins with `start`.
Perplexity measure(const Model& model, std::span<const int32_t> ids, const TokenIds& start,
                   const PerplexityOptions& options) {
  Scorer scorer(model, options);
  const size_t context = choose_context(model, options);
  const size_t skip = std::max({options.skip, start.size(), size_t{1}});
  require(skip < context, "a window of {} tokens has none to score after the first {}", context,
          skip);
  if (options.max_tokens != 0) ids = ids.first(std::min(ids.size(), options.max_tokens));
  require(start.size() + ids.size() > skip, "the text has {} tokens, but needs at least {}",
          ids.size(), skip + 1 - start.size());
  text::require_known_ids(ids, scorer.vocabulary());

  size_t windows = 0;
  for (size_t done = 0; done < ids.size();) {
    const auto part = ids.subspan(done, std::min(context - start.size(), ids.size() - done));
    TokenIds window = start;
    window.insert(window.end(), part.begin(), part.end());
    if (window.size() > skip) {
      scorer.add(window, skip);
      ++windows;
    }
    done += part.size();
    if (options.on_progress) options.on_progress(done, ids.size());
  }
  Perplexity result = scorer.result();
  result.windows = windows;
  result.context = context;
  return result;
}

}  // namespace

Perplexity perplexity(const Model& model, std::string_view text, const PerplexityOptions& options) {
  return boundary([&] {
    std::optional<Tokenizer> tokenizer = Tokenizer::find(model.origin().path);
    const std::optional<Tokenizer> other =
        options.reference ? Tokenizer::find(options.reference->origin().path) : std::nullopt;
    if (!tokenizer) tokenizer = other;
    if (!tokenizer) fail("'{}' has no tokenizer, so its perplexity needs ids", model.name());
    const TokenIds ids = tokenizer->encode(text, {.add_special_tokens = false});
    // Formats may spell a few tokens differently.
    const size_t same = std::ranges::count_if(
        ids, [&](int32_t id) { return !other || other->token(id) == tokenizer->token(id); });
    require(2 * same >= ids.size(), "the model and the reference have different vocabularies");
    return measure(model, ids, tokenizer->info().ids_before, options);
  });
}

Perplexity perplexity(const Model& model, std::span<const int32_t> ids,
                      const PerplexityOptions& options) {
  return boundary([&] { return measure(model, ids, {}, options); });
}

}  // namespace fuselet
