// Loads a YAML block and runs it on eight random tokens.
//   run_block examples/gpt2_block.yaml
#include <fuselet/fuselet.h>

#include <iostream>

int main(int argc, char** argv) try {
  const fuselet::Model model = fuselet::load(argc > 1 ? argv[1] : "examples/gpt2_block.yaml");
  fuselet::Session session(model);
  for (const auto& [name, array] : session.run(model.random_inputs(8))) {
    std::cout << name << ' ' << array.shape.text() << " starts with " << array.values[0] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
