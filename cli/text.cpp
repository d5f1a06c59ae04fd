// The commands that take text.
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "cli/command.h"
#include "fuselet/generate.h"
#include "fuselet/perplexity.h"
#include "ops/support.h"
#include "profile/json.h"
#include "runtime/timing.h"

namespace fuselet::cli {
namespace {

/// Reads "1,2,3", or the list that `tokenize` prints.
TokenIds parse_ids(std::string_view option, std::string_view text) {
  TokenIds ids;
  for (size_t at = 0; (at = text.find_first_not_of("[], \r\n", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(&text[at], text.end(), ids.emplace_back());
    require(error == std::errc(), "{} takes whole numbers with commas between, but has '{:.20}'",
            option, text.substr(at));
    at = end - text.data();
  }
  return ids;
}

/// A text that is given on the command line or in a file.
struct TextOption {
  std::optional<std::string> text;
  std::optional<std::string> file;

  std::string read() const {
    if (!file) return text.value_or("");
    std::string contents = read_text(*file);
    if (contents.find("\r\n") != std::string::npos) {
      note(*file + " has CRLF line ends, and each CR counts as text");
    }
    return contents;
  }
};

OnProgress progress_on(ProgressBar& bar, const char* unit) {
  return [&bar, unit](size_t done, size_t total) {
    bar.show(total > 0 ? double(done) / double(total) : 0, fmt::format("{} {}", done, unit));
  };
}

struct TokenizeCommand {
  std::string model;
  TextOption input;
  std::optional<std::string> decode;
  bool no_special_tokens = false;
  bool json = false;

  void run() const {
    require(std::ranges::count(std::array{!input.text, !input.file, !decode}, false) == 1,
            "give one of --text, --file and --decode");
    const Tokenizer tokenizer(model);
    if (decode) {
      const TokenIds ids = parse_ids("--decode", *decode);
      for (const int32_t id : ids) require(!tokenizer.token(id).empty(), "no token has id {}", id);
      return print(tokenizer.decode(ids, {.skip_special_tokens = no_special_tokens}));
    }
    const TokenIds ids = tokenizer.encode(input.read(), {.add_special_tokens = !no_special_tokens});
    print(fmt::format("[{}]\n", fmt::join(ids, ", ")));
  }
};

struct GenerateCommand {
  TargetOptions target;
  TextOption prompt;
  std::optional<std::string> ids;
  std::optional<std::string> stop_ids;
  bool no_special_tokens = false;
  bool no_speculation = false;
  bool no_model_defaults = false;
  GenerateOptions options;

  void run() {
    require(std::ranges::count(std::array{!prompt.text, !prompt.file, !ids}, false) == 1,
            "give one of --prompt, --file and --ids");
    const Prompt given = ids ? Prompt(parse_ids("--ids", *ids))
                             : Prompt(prompt.read(), {.add_special_tokens = !no_special_tokens});
    if (stop_ids) options.stop_ids = parse_ids("--stop-ids", *stop_ids);
    options.seed = target.seed;
    options.speculate = !no_speculation;
    options.model_defaults = !no_model_defaults;

    Generator generator(target.load());
    const Generation result = generator.generate(given, options, [&](const Piece& piece) {
      if (!target.json) print(generator.tokenizer() ? piece.text : fmt::format("{}\n", piece.id));
    });
    if (!target.json) {
      if (!result.text.empty() && !result.text.ends_with('\n')) end_terminal_line();
      return note(result.summary());
    }
    print(json_text({{"text", result.text},
                     {"ids", result.ids},
                     {"finish", name_of(result.finish)},
                     {"seed", result.seed ? Json(*result.seed) : Json()},
                     {"prompt_tokens", result.prompt_tokens},
                     {"guessed_tokens", result.guessed_tokens},
                     {"accepted_tokens", result.accepted_tokens},
                     {"prefill_seconds", result.prefill_seconds},
                     {"decode_seconds", result.decode_seconds}}));
  }

  /// So that the closing line starts on a line of its own, and the output stays the text alone.
  static void end_terminal_line() {
    if (isatty(STDERR_FILENO) != 0) std::fputc('\n', stderr);
  }
};

struct EmbedCommand {
  TargetOptions target;
  std::string file;
  std::string output;
  EmbedOptions options;

  void run() {
    Embedder embedder(target.load());
    const runtime::Stopwatch watch;
    const EmbedCounts counts = [&] {
      ProgressBar bar;
      options.on_progress = progress_on(bar, "lines");
      return embedder.embed_file(file, output, options);
    }();
    const double seconds = watch.seconds();
    if (target.json) {
      return print(json_text({{"lines", counts.texts},
                              {"dimension", embedder.dimension()},
                              {"tokens", counts.tokens},
                              {"cut_lines", counts.cut_texts},
                              {"max_tokens", counts.max_tokens},
                              {"seconds", seconds}}));
    }
    note(fmt::format("wrote [{}, {}] to {} at {:.0f} lines/s; {} cut to {} tokens", counts.texts,
                     embedder.dimension(), output, double(counts.texts) / seconds,
                     counts.cut_texts == 1 ? "1 line" : fmt::format("{} lines", counts.cut_texts),
                     counts.max_tokens));
  }
};

struct PerplexityCommand {
  TargetOptions target;
  TextOption input;
  std::string reference;
  PerplexityOptions options;

  void run() {
    const std::string text = input.read();
    const Model model = target.load();
    if (!reference.empty()) {
      const LoadOptions given = target.load_options();
      options.reference = load(reference, {.threads = given.threads, .isa = given.isa});
    }
    const Perplexity result = [&] {
      ProgressBar bar;
      options.on_progress = progress_on(bar, "tokens");
      return perplexity(model, text, options);
    }();
    Json json{{"perplexity", result.perplexity},
              {"tokens", result.scored_tokens},
              {"windows", result.windows},
              {"context", result.context}};
    std::string lines = fmt::format("perplexity       {:.4f} over {} tokens in windows of {}\n",
                                    result.perplexity, result.scored_tokens, result.context);
    if (const auto& versus = result.comparison) {
      json.update({{"reference_perplexity", versus->reference_perplexity},
                   {"kl_divergence", versus->kl_divergence},
                   {"top1_agreement", versus->top1_agreement}});
      lines += fmt::format(
          "reference        {:.4f}\nKL divergence    {:.4g} nats\ntop-1 agreement  {:.2f}%\n",
          versus->reference_perplexity, versus->kl_divergence, 100 * versus->top1_agreement);
    }
    print(target.json ? json_text(json) : lines);
  }
};

}  // namespace

Command tokenize_command() {
  const auto c = std::make_shared<TokenizeCommand>();
  return {
      "tokenize",
      "Print a text's token ids as a JSON list",
      {"openai-community/gpt2 --file README.md", "openai-community/gpt2 --decode 15496,995"},
      {{"model", "MODEL", &c->model, "A model folder, a GGUF file, a Hub name or a tokenizer.json",
        true},
       {"--file", "F", &c->input.file, "A UTF-8 file"},
       {"--text", "TEXT", &c->input.text, "Instead of a file"},
       {"--decode", "IDS", &c->decode, "Print the text of these ids instead"},
       {"--no-special-tokens", "", &c->no_special_tokens, "Leave out the model's special tokens"},
       {"--json", "", &c->json, "Changes nothing: ids are always printed as JSON"}},
      [c] { c->run(); }};
}

Command generate_command() {
  const auto c = std::make_shared<GenerateCommand>();
  GenerateOptions& o = c->options;
  return {
      "generate",
      "Continue a prompt",
      {"openai-community/gpt2 --prompt 'Once upon a time' --max-tokens 32",
       "openai-community/gpt2 --prompt 'Once upon a time' --temperature 0.8 --seed 1"},
      c->target.with(
          {{"--prompt", "TEXT", &c->prompt.text, "The text to continue"},
           {"--file", "F", &c->prompt.file, "Or a UTF-8 file that holds it"},
           {"--ids", "IDS", &c->ids, "Or its token ids, as in 1,2,3"},
           {"--no-special-tokens", "", &c->no_special_tokens, "Put no start token before the text"},
           {"--max-tokens", "N", &o.max_tokens, "Default: the model's, or 256"},
           {"--temperature", "T", &o.temperature, "0 is greedy; default: the model's, or 0"},
           {"--top-k", "N", &o.top_k, "0 keeps every token; default: the model's, or 50"},
           {"--top-p", "P", &o.top_p, "Default: the model's, or 1"},
           {"--min-p", "P", &o.min_p, "Default: the model's, or 0"},
           {"--repetition-penalty", "R", &o.repetition_penalty, "Default: the model's, or 1"},
           {"--stop-ids", "IDS", &c->stop_ids, "Replace the model's end tokens; '' never stops"},
           {"--no-model-defaults", "", &c->no_model_defaults,
            "Take only the start and end tokens from generation_config.json"},
           {"--no-speculation", "", &c->no_speculation,
            "Never guess ahead; the text is the same"}}),
      [c] { c->run(); }};
}

Command embed_command() {
  const auto c = std::make_shared<EmbedCommand>();
  return {
      "embed",
      "Write one embedding for each line of a file",
      {"sentence-transformers/all-MiniLM-L6-v2 --file README.md --output vectors.npy"},
      c->target.with(
          {{"--file", "F", &c->file, "A UTF-8 file or pipe", true},
           {"--output", "F.npy", &c->output, "Row i is line i, blank or not", true},
           {"--max-tokens", "N", &c->options.max_tokens, "Cut lines here; default: the model's"},
           {"--prompt", "TEXT", &c->options.prompt, "Put before every line"},
           {"--prompt-name", "NAME", &c->options.prompt_name, "Or one of the model's prompts"}}),
      [c] { c->run(); }};
}

Command perplexity_command() {
  const auto c = std::make_shared<PerplexityCommand>();
  return {"perplexity",
          "Measure how well a model predicts a text, or how closely it follows another model",
          {"openai-community/gpt2 --file README.md"},
          c->target.with(
              {{"--file", "F", &c->input.file, "A UTF-8 file", true},
               {"--reference", "MODEL", &c->reference, "Compare with this model, as it is stored"},
               {"--context", "N", &c->options.context, "Tokens in a window; default: 512"},
               {"--skip", "N", &c->options.skip, "Tokens at a window's start that are not scored"},
               {"--max-tokens", "N", &c->options.max_tokens, "Read no more of the file"}}),
          [c] { c->run(); }};
}

}  // namespace fuselet::cli
