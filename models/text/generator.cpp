#include <algorithm>
#include <deque>

#include "fuselet/generate.h"
#include "models/boundary.h"
#include "models/text/generation_config.h"
#include "models/text/guesser.h"
#include "models/text/model_traits.h"
#include "models/text/parallel.h"
#include "runtime/messages.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

/// Guesses ride on a pass that waits for memory. One of more rows than this waits for arithmetic.
constexpr size_t kCheapRows = 16;

/// One sequence of the session.
struct Slot {
  /// The KV cache holds those before the session's position. During a pass, guesses follow.
  TokenIds tokens;
  /// Which prompt it is continuing, if any.
  std::optional<size_t> prompt;
  text::Guesser guesser;
  std::optional<Detokenizer> detokenizer;
};

/// A row of a pass's logits, and the token that is picked from it.
struct Choice {
  size_t slot;
  size_t prompt;
  /// How many of the slot's tokens come before it.
  size_t place;
  int32_t id = 0;
};

}  // namespace

class Generator::State {
 public:
  State(const Model& model, std::optional<Tokenizer> tokenizer, const SessionOptions& options)
      : tokenizer(std::move(tokenizer)),
        vocabulary_(text::output_width(model, "logits", "generating")),
        context_(model.origin().context_length != 0 ? model.origin().context_length : SIZE_MAX),
        rope_switch_(text::rope_switch(model)),
        config_(model, this->tokenizer),
        session_(model, options) {}

  void start(std::span<const Prompt> prompts, const GenerateOptions& options) {
    abandon();
    results.clear();
    options_ = options;
    plan_ = config_.plan(options);
    std::deque<TokenIds> encoded;
    for (const Prompt& prompt : prompts) {
      const auto read = [&] { return ids_of(prompt); };
      encoded.push_back(
          prompts.size() == 1 ? read() : about(fmt::format("prompt {}", encoded.size() + 1), read));
    }
    waiting_ = std::move(encoded);
    results.resize(prompts.size());
    if (const size_t wanted = std::min(prompts.size(), options.batch); wanted > slots_.size()) {
      session_.reset();  // its steps must all have the same number of sequences
      slots_.resize(wanted);
    }
  }

  std::optional<Piece> next() {
    try {
      while (pieces_.empty() && fill_slots()) step();
    } catch (...) {
      abandon();
      throw;
    }
    if (pieces_.empty()) return std::nullopt;
    Piece piece = std::move(pieces_.front());
    pieces_.pop_front();
    return piece;
  }

  const std::optional<Tokenizer> tokenizer;
  std::vector<Generation> results;

 private:
  void abandon() {
    waiting_.clear();
    pieces_.clear();
    for (Slot& slot : slots_) slot.prompt.reset();
  }

  /// What a tokenizer puts after a text ends it, so a prompt goes without that.
  TokenIds encode(std::string_view text, const EncodeOptions& options) const {
    if (!tokenizer) fail("this model has no tokenizer, so a prompt must be ids");
    TokenIds ids = tokenizer->encode(text, {.add_special_tokens = false});
    const TokenIds& start = tokenizer->info().ids_before;
    if (options.add_special_tokens && std::ranges::mismatch(start, ids).in1 != start.end()) {
      ids.insert(ids.begin(), start.begin(), start.end());
    }
    return ids;
  }

  TokenIds ids_of(const Prompt& prompt) const {
    const auto* text = std::get_if<std::string>(&prompt.content);
    TokenIds ids =
        text != nullptr ? encode(*text, prompt.options) : std::get<TokenIds>(prompt.content);
    if (ids.empty()) ids = config_.start_ids();
    require(!ids.empty(), "the prompt is empty, and the model has no start token");
    require(ids.size() <= context_, "the prompt has {} tokens, but the model's context is {}",
            ids.size(), context_);
    text::require_known_ids(ids, vocabulary_);
    return ids;
  }

  size_t running() const {
    return std::ranges::count_if(slots_, [](const Slot& slot) { return slot.prompt.has_value(); });
  }

  /// How many of the prompt's tokens the slot's cache holds. The last must run, for its logits.
  size_t reusable(size_t index, const TokenIds& prompt) const {
    const size_t shared = std::ranges::mismatch(prompt, slots_[index].tokens).in1 - prompt.begin();
    return std::min({shared, session_.position(index), prompt.size() - 1});
  }

  /// Gives waiting prompts to free slots, and returns whether there is anything to run.
  bool fill_slots() {
    for (; !waiting_.empty() && running() < std::min(slots_.size(), options_.batch);
         waiting_.pop_front()) {
      std::pair<size_t, size_t> best{SIZE_MAX, 0};
      for (size_t index = 0; index < slots_.size(); ++index) {
        if (slots_[index].prompt) continue;
        const size_t kept = reusable(index, waiting_.front());
        if (best.first == SIZE_MAX || kept > best.second) best = {index, kept};
      }
      const size_t prompt = results.size() - waiting_.size();
      Generation& result = results[prompt];
      result.prompt_tokens = waiting_.front().size();
      if (plan_.sampling.temperature > 0) result.seed = plan_.seed + prompt;
      if (plan_.max_tokens == 0) {
        result.finish = Finish::max_tokens;
        continue;
      }
      result.reused_tokens = session_.rewind(best.second, best.first);
      Slot& slot = slots_[best.first];
      slot = {std::move(waiting_.front()), prompt};
      slot.guesser.follow(slot.tokens);
      if (!tokenizer) continue;
      // A token's text depends on what came before it.
      Detokenizer& detokenizer = slot.detokenizer.emplace(*tokenizer);
      for (const int32_t id : slot.tokens) detokenizer.push(id);
    }
    return running() > 0;
  }

  /// How many tokens may follow the slot's in one pass.
  size_t room_for_guesses(const Slot& slot, const Generation& result) const {
    const size_t size = slot.tokens.size();
    return std::min({plan_.max_tokens - result.ids.size() - 1, context_ - size,
                     size <= rope_switch_ ? rope_switch_ - size : SIZE_MAX,
                     std::max<size_t>(kCheapRows / running(), 1) - 1});
  }

  /// One pass: each slot brings the tokens that its cache lacks, and then its guesses.
  void step() {
    const runtime::Stopwatch watch;
    bool prefill = false;
    for (size_t i = 0; i < slots_.size(); ++i) {
      prefill |= slots_[i].prompt && slots_[i].tokens.size() - session_.position(i) > 1;
    }
    ids_.clear();
    choices_.clear();
    lengths_.assign(slots_.size(), 0);
    for (size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      if (!slot.prompt) continue;
      const size_t prompt = *slot.prompt;
      size_t place = slot.tokens.size();
      if (options_.speculate && !prefill) {
        slot.guesser.guess(slot.tokens, room_for_guesses(slot, results[prompt]));
      }
      while (place <= slot.tokens.size()) choices_.push_back({i, prompt, place++});
      const auto lacking = std::span(slot.tokens).subspan(session_.position(i));
      ids_.insert(ids_.end(), lacking.begin(), lacking.end());
      lengths_[i] = lacking.size();
    }
    logits_.resize(std::max(logits_.size(), choices_.size() * vocabulary_));
    session_.step({{"ids", {ids_.data(), {ids_.size()}}, lengths_}},
                  {{"logits", {logits_.data(), {choices_.size(), vocabulary_}}}},
                  {.last_only = prefill, .cancel = options_.cancel});
    choose();
    const double seconds = watch.seconds();
    for (std::span<const Choice> rest = choices_; !rest.empty();) {
      const size_t count = slots_[rest[0].slot].tokens.size() - rest[0].place + 1;
      accept(rest.first(count), seconds);
      rest = rest.subspan(count);
    }
  }

  /// Picks from all rows at once, each as if the guesses before it were right.
  void choose() {
    while (samplers_.size() < std::min(choices_.size(), session_.threads())) {
      samplers_.emplace_back(session_.isa());
    }
    text::in_parallel(session_.context(), choices_.size(), [&](size_t row, size_t worker) {
      Choice& choice = choices_[row];
      choice.id = samplers_[worker].pick({&logits_[row * vocabulary_], vocabulary_},
                                         {slots_[choice.slot].tokens.data(), choice.place},
                                         plan_.sampling, plan_.seed + choice.prompt);
    });
  }

  /// Keeps one slot's choices, up to the first that differs from its guess.
  void accept(std::span<const Choice> choices, double seconds) {
    const Choice& first = choices[0];
    Slot& slot = slots_[first.slot];
    Generation& result = results[first.prompt];
    (result.ids.empty() ? result.prefill_seconds : result.decode_seconds) += seconds;
    const size_t guesses = choices.size() - 1;
    size_t right = 0;
    while (right < guesses && choices[right].id == slot.tokens[first.place + right]) ++right;
    slot.tokens.resize(first.place);
    for (size_t i = 0; i <= right && slot.prompt; ++i) append(slot, first.prompt, choices[i].id);
    result.guessed_tokens += guesses;
    result.accepted_tokens += slot.tokens.size() - first.place - 1;
    session_.rewind(slot.tokens.size() - 1, first.slot);
  }

  void append(Slot& slot, size_t prompt, int32_t id) {
    Generation& result = results[prompt];
    slot.tokens.push_back(id);
    slot.guesser.follow(slot.tokens);
    result.ids.push_back(id);
    result.finish = std::ranges::count(plan_.stop_ids, id) > 0 ? Finish::stop_token
                    : result.ids.size() == plan_.max_tokens    ? Finish::max_tokens
                    : slot.tokens.size() > context_            ? Finish::context_full
                                                               : Finish::unfinished;
    // A character that the last token leaves unfinished is never shown.
    const bool shown = slot.detokenizer && result.finish != Finish::stop_token;
    pieces_.push_back({prompt, id, shown ? slot.detokenizer->push(id) : ""});
    result.text += pieces_.back().text;
    if (result.finish != Finish::unfinished) slot.prompt.reset();
  }

  size_t vocabulary_;
  size_t context_;
  size_t rope_switch_;
  text::GenerationConfig config_;
  Session session_;
  /// One for each thread.
  std::deque<text::Sampler> samplers_;
  GenerateOptions options_;
  text::GenerationPlan plan_;
  std::deque<TokenIds> waiting_;
  std::vector<Slot> slots_;
  std::deque<Piece> pieces_;
  TokenIds ids_;
  std::vector<size_t> lengths_;
  std::vector<float> logits_;
  std::vector<Choice> choices_;
};

Generator::Generator(const Model& model, const SessionOptions& options)
    : Generator(model, Tokenizer::find(model.origin().path), options) {}
Generator::Generator(const Model& model, std::optional<Tokenizer> tokenizer,
                     const SessionOptions& options)
    : state_(
          boundary([&] { return std::make_unique<State>(model, std::move(tokenizer), options); })) {
}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

Generation Generator::generate(const Prompt& prompt, const GenerateOptions& options,
                               const OnPiece& on_piece) {
  return generate_batch({&prompt, 1}, options, on_piece)[0];
}

std::vector<Generation> Generator::generate_batch(std::span<const Prompt> prompts,
                                                  const GenerateOptions& options,
                                                  const OnPiece& on_piece) {
  start(prompts, options);
  while (const std::optional<Piece> piece = next()) {
    if (on_piece) on_piece(*piece);
  }
  return results();
}

void Generator::start(std::span<const Prompt> prompts, const GenerateOptions& options) {
  boundary([&] { state_->start(prompts, options); });
}

std::optional<Piece> Generator::next() {
  return boundary([&] { return state_->next(); });
}

const std::vector<Generation>& Generator::results() const { return state_->results; }
const std::optional<Tokenizer>& Generator::tokenizer() const { return state_->tokenizer; }

std::string_view name_of(Finish finish) {
  static constexpr std::array kNames{"unfinished", "stop_token", "max_tokens", "context_full"};
  return kNames[size_t(finish)];
}

std::string Generation::summary() const {
  const auto speed = [](size_t tokens, double seconds) {
    return seconds > 0 ? fmt::format(" at {:.1f} tokens/s", double(tokens) / seconds) : "";
  };
  static constexpr std::array kEndings{"unfinished", "ended by a stop token",
                                       "ended by the limit on tokens", "ended by a full context"};
  std::string line = fmt::format("{} prompt tokens{}; {} new{}", prompt_tokens,
                                 speed(prompt_tokens - reused_tokens, prefill_seconds), ids.size(),
                                 speed(ids.size() - 1, decode_seconds));
  if (guessed_tokens > 0) {
    line += fmt::format(" ({} of {} guesses held)", accepted_tokens, guessed_tokens);
  }
  if (seed) line += fmt::format("; seed {}", *seed);
  return fmt::format("{}; {}", line, kEndings[size_t(finish)]);
}

}  // namespace fuselet
