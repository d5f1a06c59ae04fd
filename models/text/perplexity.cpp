#include "fuselet/perplexity.h"

#include <algorithm>
#include <cmath>

#include "fuselet/ops/rowwise.h"
#include "models/boundary.h"
#include "models/text/logits.h"

namespace fuselet {
namespace {

constexpr size_t kDefaultContext = 512;
/// Enough rows for full speed, and few enough that their logits stay small.
constexpr size_t kStepRows = 128;

/// What one row of logits says.
struct Prediction {
  size_t likeliest = 0;
  /// The logarithm of the sum of their exponentials.
  double log_total = 0;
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

  /// Leaves the row's probabilities in `weights`.
  Prediction predict(const ops::Context& context, size_t row, std::vector<float>& weights) const {
    const std::span<const float> values = logits(row);
    const size_t likeliest = text::argmax(values);
    weights.resize(vocabulary);
    ops::softmax(context, {values.data(), 1, vocabulary}, {weights.data(), 1, vocabulary});
    return {likeliest, values[likeliest] - std::log(double(weights[likeliest]))};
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
      : model_(model, options),
        context_({.threads = model_.session.threads(), .isa = std::string(model_.session.isa())}),
        rope_switch_(text::rope_switch(model)) {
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
      count = at_once ? inputs : scored ? std::min(kStepRows, inputs - first) : skip - 1;
      model_.step(window.subspan(first, count), scored);
      if (reference_) reference_->step(window.subspan(first, count), scored);
      for (size_t row = 0; row < count; ++row) {
        if (first + row + 1 >= skip) score(row, window[first + row + 1]);
      }
    }
  }

  Perplexity result() const {
    const auto count = double(scored_);
    Perplexity result{.perplexity = std::exp(surprise_ / count), .scored_tokens = scored_};
    if (reference_) {
      // Rounding can take the divergence of a model from itself just below zero.
      result.comparison = {std::exp(reference_surprise_ / count),
                           std::max(divergence_ / count, 0.0), double(agreed_) / count};
    }
    require(std::isfinite(surprise_ + reference_surprise_ + divergence_),
            "the model's logits are not finite; its weights may be damaged");
    return result;
  }

 private:
  void score(size_t row, int32_t target) {
    ++scored_;
    const Prediction ours = model_.predict(context_, row, weights_);
    surprise_ += ours.log_total - model_.logits(row)[target];
    if (!reference_) return;
    const Prediction theirs = reference_->predict(context_, row, weights_);
    reference_surprise_ += theirs.log_total - reference_->logits(row)[target];
    agreed_ += ours.likeliest == theirs.likeliest ? 1 : 0;
    const double shift = theirs.log_total - ours.log_total;
    divergence_ += text::weighted_difference(weights_, reference_->logits(row).data(),
                                             model_.logits(row).data(), float(shift)) +
                   (float(shift) - shift);
  }

  Reader model_;
  std::optional<Reader> reference_;
  ops::Context context_;
  size_t rope_switch_;
  std::vector<float> weights_;
  size_t scored_ = 0;
  size_t agreed_ = 0;
  double surprise_ = 0;
  double reference_surprise_ = 0;
  double divergence_ = 0;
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
