// Builds a block in C++, and profiles it fused against unfused.
#include <fuselet/fuselet.h>

#include <iostream>

int main() try {
  fuselet::Builder block("attention_block");
  const auto x = block.input("x", 256);
  const auto h = x("rms_norm", {{"weight", "norm.weight"}});
  block.output("y", x + h("self_attention", {{"heads", 4}, {"causal", true}, {"theta", 10000}}));

  const fuselet::Profile report =
      fuselet::profile(block, {}, {.workloads = {{.tokens = 256}}, .seconds = 0.5});
  std::cout << report.text();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
