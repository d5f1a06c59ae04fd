#include <algorithm>
#include <utility>

#include "fuselet/embed.h"
#include "fuselet/files.h"
#include "models/boundary.h"
#include "models/text/model_traits.h"
#include "models/text/parallel.h"
#include "models/text/sentence_modules.h"
#include "models/text/text_file.h"
#include "models/text/tokenizer/unicode.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

/// Tokens in a pass: enough for products to run at full speed, with their values still in cache.
constexpr size_t kBatchRows = 192;
/// Texts are taken in chunks of about this many bytes for each thread.
constexpr size_t kChunkBytes = 32768;
/// What a text adds to its own size there, since an empty one has special tokens and a vector too.
constexpr size_t kLeastTextBytes = 16;

/// A session with the buffers of its calls.
struct Lane {
  Session session;
  TokenIds ids;
  std::vector<size_t> lengths;
  std::vector<float> hidden;
};

/// The choices of one call, and what it has done so far.
struct Job {
  const EmbedOptions& options;
  std::string prompt;
  size_t prompt_tokens = 0;
  /// For progress.
  size_t total = 0;
  EmbedCounts counts;
};

}  // namespace

class Embedder::State {
 public:
  State(const Model& model, const SessionOptions& options)
      : width_(text::output_width(model, "hidden", "embedding")),
        all_threads_{Session(model, options)},
        tokenizer_(model.origin().path),
        modules_(model, width_, std::string(context().isa())) {}

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t dimension() const { return modules_.dimension(); }

  Job begin(const EmbedOptions& options, size_t total) const {
    Job job{options, modules_.prompt(options), 0, total};
    const TokenizerInfo& info = tokenizer_.info();
    if (!job.prompt.empty()) job.prompt_tokens = encode(job.prompt).size() - info.ids_after.size();
    const size_t most = options.max_tokens != 0 ? options.max_tokens : modules_.max_tokens();
    const size_t context = all_threads_.session.model().origin().context_length;
    require(context == 0 || most <= context,
            "a limit of {} tokens is more than the model's context of {}", most, context);
    require(most == 0 || most > info.ids_before.size() + info.ids_after.size(),
            "a limit of {} tokens leaves no room beside the special ones", most);
    job.counts.max_tokens = most;
    return job;
  }

  /// `read(take)` hands each text to `take`, and `write` gets their vectors a chunk at a time.
  template <class Read, class Write>
  void embed(Job& job, const Read& read, const Write& write) {
    std::vector<std::string> chunk;
    size_t bytes = 0;
    read([&](std::string_view text) {
      bytes += chunk.emplace_back(job.prompt).append(text).size() + kLeastTextBytes;
      if (bytes < kChunkBytes * context().threads()) return;
      write(embed_chunk(std::exchange(chunk, {}), job).values);
      bytes = 0;
    });
    if (!chunk.empty()) write(embed_chunk(chunk, job).values);
  }

 private:
  const ops::Context& context() const { return all_threads_.session.context(); }

  Array embed_chunk(std::span<const std::string> texts, Job& job) {
    std::vector<TokenIds> ids(texts.size());
    text::in_parallel(context(), texts.size(), [&](size_t i, size_t /*worker*/) {
      about(fmt::format("text {}", job.counts.texts + i + 1), [&] { ids[i] = encode(texts[i]); });
    });
    size_t tokens = 0;
    for (TokenIds& text : ids) {
      if (const size_t most = job.counts.max_tokens; most != 0 && text.size() > most) {
        const auto after = std::ssize(tokenizer_.info().ids_after);
        text.erase(text.begin() + ptrdiff_t(most) - after, text.end() - after);
        ++job.counts.cut_texts;
      }
      tokens += text.size();
    }

    // Threads that each take whole batches never wait for one another. With few batches some would
    // idle, so then they share each one.
    const size_t threads = context().threads();
    const bool apart = threads > 1 && tokens >= 8 * kBatchRows * threads;
    const std::vector<size_t> starts = batch_starts(ids, kBatchRows * (apart ? 1 : threads));
    Array pooled({texts.size(), modules_.pooled_width()});
    const auto run_batch = [&](size_t batch, Lane& lane) {
      run(std::span(ids).subspan(starts[batch], starts[batch + 1] - starts[batch]), job, lane,
          &pooled.values[starts[batch] * modules_.pooled_width()]);
    };
    if (apart) {
      const SessionOptions alone{.threads = 1, .isa = std::string(context().isa())};
      while (lanes_.size() < threads) {
        lanes_.push_back({Session(all_threads_.session.model(), alone)});
      }
      text::in_parallel(context(), starts.size() - 1,
                        [&](size_t batch, size_t worker) { run_batch(batch, lanes_[worker]); });
    } else {
      for (size_t batch = 0; batch + 1 < starts.size(); ++batch) run_batch(batch, all_threads_);
    }
    job.counts.texts += texts.size();
    job.counts.tokens += tokens;
    if (job.options.on_progress) job.options.on_progress(job.counts.texts, job.total);
    return modules_.finish(std::move(pooled));
  }

  TokenIds encode(const std::string& text) const {
    if (!modules_.lowercases()) return tokenizer_.encode(text);
    text::require_utf8(text);
    return tokenizer_.encode(text::lowercase(text));
  }

  /// The index of each batch's first text, and then the count of texts.
  static std::vector<size_t> batch_starts(const std::vector<TokenIds>& ids, size_t least_rows) {
    std::vector<size_t> starts{0};
    for (size_t i = 0, rows = 0; i < ids.size(); ++i) {
      rows += ids[i].size();
      if (rows < least_rows && i + 1 < ids.size()) continue;
      starts.push_back(i + 1);
      rows = 0;
    }
    return starts;
  }

  void run(std::span<const TokenIds> texts, const Job& job, Lane& lane, float* pooled) const {
    lane.ids.clear();
    lane.lengths.clear();
    for (const TokenIds& ids : texts) {
      lane.ids.insert(lane.ids.end(), ids.begin(), ids.end());
      lane.lengths.push_back(ids.size());
    }
    const size_t rows = lane.ids.size();
    lane.hidden.resize(std::max(lane.hidden.size(), (rows + 1) * width_));
    lane.session.run({{"ids", {lane.ids.data(), {rows}}, lane.lengths}},
                     {{"hidden", {lane.hidden.data(), {rows, width_}}}},
                     {.cancel = job.options.cancel});
    const float* hidden = lane.hidden.data();
    for (const size_t length : lane.lengths) {
      modules_.pool({hidden, length, width_}, job.prompt_tokens, pooled);
      hidden += length * width_;
      pooled += modules_.pooled_width();
    }
  }

  size_t width_;
  Lane all_threads_;
  Tokenizer tokenizer_;
  text::SentenceModules modules_;
  /// One for each thread.
  std::vector<Lane> lanes_;
};

Embedder::Embedder(const Model& model, const SessionOptions& options)
    : state_(boundary([&] { return std::make_unique<State>(model, options); })) {}
Embedder::Embedder(Embedder&&) noexcept = default;
Embedder& Embedder::operator=(Embedder&&) noexcept = default;
Embedder::~Embedder() = default;

size_t Embedder::dimension() const { return state_->dimension(); }
const Tokenizer& Embedder::tokenizer() const { return state_->tokenizer(); }

Embeddings Embedder::embed(std::span<const std::string> texts, const EmbedOptions& options) {
  return boundary([&] {
    Job job = state_->begin(options, texts.size());
    Array vectors({texts.size(), dimension()});
    auto out = vectors.values.begin();
    state_->embed(
        job, [&](const auto& take) { std::ranges::for_each(texts, take); },
        [&](std::span<const float> values) { out = std::ranges::copy(values, out).out; });
    return Embeddings{std::move(vectors), job.counts};
  });
}

EmbedCounts Embedder::embed_file(const std::filesystem::path& lines,
                                 const std::filesystem::path& output, const EmbedOptions& options) {
  return boundary([&] {
    Job job = state_->begin(options, 0);
    std::error_code absent;
    require(!is_regular_file(output, absent) || !equivalent(lines, output, absent),
            "{}: the output would replace the text that it is made from", output.string());
    OutputFile file(output);
    // A quick first reading finds a bad line before any time is spent on the others.
    const bool counted = is_regular_file(lines, absent);
    if (counted) text::for_each_line(lines, [&](std::string_view /*line*/) { ++job.total; });
    require(counted || status(output, absent).type() != std::filesystem::file_type::fifo,
            "the input and the output cannot both be pipes: a .npy file starts with its size");
    file.write(npy_header({job.total, dimension()}));
    state_->embed(
        job, [&](const auto& take) { text::for_each_line(lines, take); },
        [&](std::span<const float> values) {
          file.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
        });
    if (job.counts.texts != job.total) {
      file.rewrite_start(npy_header({job.counts.texts, dimension()}));
    }
    file.commit();
    return job.counts;
  });
}

}  // namespace fuselet
