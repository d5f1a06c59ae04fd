#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>

#include "cli/command.h"
#include "models/boundary.h"
#include "runtime/messages.h"

namespace fuselet::cli {
namespace {

/// The parser's own conversion reads 010 as 8, and -1 as a very large size.
template <class Number>
Number parse_number(const std::string& option, const std::string& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 0 && value < 1e19)) {
    throw CLI::ValidationError(fmt::format("{} takes a {}number that is not negative, but has '{}'",
                                           option, std::is_integral_v<Number> ? "whole " : "",
                                           text));
  }
  return value;
}

void add_option(CLI::App& app, const Option& option) {
  const auto number = [&]<class Number>(auto* into, Number) {
    return app.add_option_function<std::string>(
        option.name,
        [into, name = option.name](const std::string& text) {
          *into = parse_number<Number>(name, text);
        },
        option.help);
  };
  const Overloaded add{
      [&](bool* into) { return app.add_flag(option.name, *into, option.help); },
      [&](std::string* into) { return app.add_option(option.name, *into, option.help); },
      [&](std::optional<std::string>* into) {
        return app.add_option_function<std::string>(
            option.name, [into](const std::string& text) { *into = text; }, option.help);
      },
      [&](std::vector<std::string>* into) {
        return app.add_option(option.name, *into, option.help)->allow_extra_args(false);
      },
      [&](std::vector<size_t>* into) {
        const auto parse = [into, name = option.name](const std::vector<std::string>& texts) {
          for (const std::string& text : texts) into->push_back(parse_number<size_t>(name, text));
        };
        return app.add_option_function<std::vector<std::string>>(option.name, parse, option.help)
            ->delimiter(',')
            ->allow_extra_args(false);
      },
      [&]<class Number>(std::optional<Number>* into) { return number(into, Number{}); },
      [&]<class Number>(Number* into) {
        return number(into, Number{})->default_str(*into != 0 ? fmt::format("{}", *into) : "");
      }};
  std::visit(add, option.into)->type_name(option.value)->required(option.required);
}

void prepare_process() {
  // A closed pipe ends the command quietly, even under a parent that ignores the signal.
  std::signal(SIGPIPE, SIG_DFL);
  // A limit on file sizes is then an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // An output file must not get the number of a closed stream, and with it what is printed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int run(int argc, char** argv) {
  const std::vector commands{run_command(),      explain_command(), profile_command(),
                             check_command(),    bench_command(),   tokenize_command(),
                             generate_command(), embed_command(),   perplexity_command(),
                             info_command()};
  CLI::App app("Runs transformer blocks and models on CPUs, fused.", "fuselet");
  app.set_version_flag("--version", FUSELET_VERSION);
  app.require_subcommand(1);
  std::string overview = "Examples:";
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options) add_option(parser, option);
    std::string examples = "Examples:";
    for (const std::string& example : command.examples) {
      examples += fmt::format("\n  fuselet {} {}", command.name, example);
    }
    parser.footer(examples)->callback(command.run);
    overview += fmt::format("\n  fuselet {} {}", command.name, command.examples[0]);
  }
  app.footer(overview + "\n\n'fuselet COMMAND --help' lists a command's options.");
  try {
    if (argc > 1 && argv[1][0] != '-' &&
        std::ranges::count(commands, argv[1], &Command::name) == 0) {
      throw CLI::ValidationError(fmt::format("there is no command '{}'{}", argv[1],
                                             suggest(argv[1], commands, &Command::name)));
    }
    if (argc == 1) throw CLI::CallForHelp();
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    note(fmt::format("{} (see --help)", error.what()));
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace fuselet::cli

int main(int argc, char** argv) {
  try {
    fuselet::cli::prepare_process();
    return fuselet::boundary([&] { return fuselet::cli::run(argc, argv); });
  } catch (const std::exception& error) {
    fuselet::cli::note(error.what());
    return 1;
  }
}
