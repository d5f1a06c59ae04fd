// Runs a LLaMA layer end to end: a prompt, then one more token through the KV cache.
//   llama_layer [model.safetensors]
#include <fuselet/fuselet.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  const auto model = fuselet::load("examples/llama_layer.yaml", {.weights = argc > 1 ? argv[1] : "",
                                                                 .prefix = "model.layers.0."});
  fuselet::Session session(model, {.threads = 2});

  const size_t prompt = 15;
  const size_t hidden = model.inputs()[0].features;
  const std::vector<float> x = model.random_inputs(prompt + 1).at("x").values;
  std::vector<float> whole(x.size());
  session.run({{"x", {x.data(), {prompt + 1, hidden}}}},
              {{"y", {whole.data(), {prompt + 1, hidden}}}});

  std::vector<float> next(hidden);
  session.step({{"x", {x.data(), {prompt, hidden}}}}, {});
  session.step({{"x", {&x[prompt * hidden], {1, hidden}}}}, {{"y", {next.data(), {1, hidden}}}});

  const bool same = std::equal(next.begin(), next.end(), &whole[prompt * hidden]);
  std::cout << "the stepped token " << (same ? "equals" : "differs from")
            << " the one-pass token\n";
  return same ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
