// Streams a model's continuation of a prompt.
//   generate openai-community/gpt2 "Once upon a time"
#include <fuselet/fuselet.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw fuselet::Error("usage: generate MODEL PROMPT");
  fuselet::Generator generator(fuselet::load(argv[1]));
  const fuselet::Generation result = generator.generate(
      argv[2], {.max_tokens = 32},
      [](const fuselet::Piece& piece) { std::cout << piece.text << std::flush; });
  std::cerr << '\n' << result.summary() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
