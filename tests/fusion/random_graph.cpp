#include "tests/fusion/random_graph.h"

#include <fmt/format.h>

#include <random>
#include <vector>

namespace fuselet::test {
namespace {

/// Each draw is a statement of its own, since compilers evaluate arguments in different orders.
class GraphWriter {
 public:
  explicit GraphWriter(uint32_t seed) : random_(seed), causal_(seed % 4 != 0) {}

  std::string write() {
    const size_t hidden = any_width();
    pool_ = {{"x", hidden}};
    for (size_t motifs = 2 + below(7); motifs > 0; --motifs) add_motif();
    std::vector<std::string> outputs;
    for (size_t i = 1; i < pool_.size(); ++i) {
      if (!pool_[i].read || one_in(12)) outputs.push_back(pool_[i].name);
    }
    return fmt::format(
        "inputs: {{x: {}, keep: 1, memory: {{features: 20, tokens: source}}}}\n"
        "nodes:\n{}outputs: [{}]\n",
        hidden, nodes_, fmt::join(outputs, ", "));
  }

 private:
  struct Known {
    std::string name;
    size_t width = 0;
    bool read = false;
  };

  size_t below(size_t bound) { return random_() % bound; }
  bool one_in(size_t chances) { return below(chances) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  size_t any_width() { return one_of<size_t>({12, 16, 24, 33, 48, 80}); }

  /// Mostly the latest value, and otherwise any.
  Known any_value() { return one_in(3) ? pool_[below(pool_.size())] : pool_.back(); }

  /// A width of 0 keeps the value from other motifs. "@" in the attributes becomes its name.
  Known node(const std::string& op, const std::vector<Known>& inputs, size_t width,
             std::string attributes = "") {
    const Known value{fmt::format("v{}", count_++), width};
    std::vector<std::string> names;
    for (const Known& input : inputs) {
      names.push_back(input.name);
      for (Known& known : pool_) known.read |= known.name == input.name;
    }
    if (const size_t at = attributes.find('@'); at != std::string::npos) {
      attributes.replace(at, 1, value.name);
    }
    nodes_ += fmt::format("  {}: {{op: {}, in: [{}]{}{}}}\n", value.name, op,
                          fmt::join(names, ", "), attributes.empty() ? "" : ", ", attributes);
    if (width != 0) pool_.push_back(value);
    return value;
  }

  Known linear(const Known& x, size_t width) {
    const bool bias = one_in(2);
    const bool transposed = one_in(4);
    return node("linear", {x}, x.name == "memory" ? 0 : width,
                fmt::format("weight: @.weight, out: {}, bias: {}, transposed: {}", width, bias,
                            transposed));
  }

  Known norm(const Known& x, size_t group) {
    const bool centred = one_in(2);
    const char* weights = centred
                              ? one_of({"", ", weight: @.weight, bias: true", ", bias: @.bias"})
                              : one_of({"", ", weight: @.weight", ", weight: @, weight_offset: 1"});
    return node(centred ? "layer_norm" : "rms_norm", {x}, x.width,
                fmt::format("group: {}, eps: {}{}", group, one_of({1e-5, 1e-2, 0.5}), weights));
  }

  Known activation(const Known& x) {
    if (one_in(5)) return node("scale", {x}, x.width, "by: -0.7");
    if (one_in(5)) return node("softcap", {x}, x.width, "cap: 2");
    return node(one_of({"relu", "silu", "gelu", "gelu_tanh", "sigmoid", "tanh"}), {x}, x.width);
  }

  Known slice(const Known& x, size_t start, size_t size) {
    return node("slice", {x}, size, fmt::format("start: {}, size: {}", start, size));
  }

  Known combine(const char* op, const Known& a, const Known& b) {
    return one_in(2) ? node(op, {a, b}, a.width) : node(op, {b, a}, a.width);
  }

  Known of_width(size_t width) {
    const size_t start = below(pool_.size());
    for (size_t i = 0; i < pool_.size(); ++i) {
      const Known& known = pool_[(start + i) % pool_.size()];
      if (known.width == width && !one_in(4)) return known;
    }
    return linear(any_value(), width);
  }

  Known weights_from(Known scores, bool self) {
    std::vector<std::pair<std::string, std::string>> links;
    if (!one_in(8)) links.emplace_back("scale", "by: 0.2");
    if (one_in(3)) links.emplace_back("softcap", "cap: 3");
    if (one_in(4)) links.emplace_back("alibi", "");
    const bool causal = self && (causal_ || one_in(2));
    const char* window = self && one_in(3) ? one_of({"1", "3", "20"}) : "null";
    links.emplace_back("mask", fmt::format("causal: {}, window: {}", causal, window));
    if (one_in(5)) std::swap(links[0], links[below(links.size())]);
    if (one_in(8)) links.emplace(links.begin(), one_of({"relu", "tanh"}), "");
    for (const auto& [op, attributes] : links) {
      scores = op == "mask" && self && one_in(3) ? node(op, {scores, {"keep"}}, 0, attributes)
                                                 : node(op, {scores}, 0, attributes);
    }
    return node("softmax", {scores}, 0);
  }

  void attention(const Known& x) {
    const auto dim = one_of<size_t>({8, 12, 16});
    const size_t kv_heads = 1 + below(2);
    const size_t heads = kv_heads * (1 + below(3));
    const size_t kv_width = kv_heads * dim;
    const bool self = !one_in(5);
    const bool merged = self && one_in(3);
    const Known source = merged ? linear(x, heads * dim + 2 * kv_width)
                         : self ? x
                                : Known{"memory"};
    Known q = merged ? slice(source, 2 * kv_width, heads * dim) : linear(x, heads * dim);
    Known k = merged ? slice(source, 0, kv_width) : linear(source, kv_width);
    const Known v = merged ? slice(source, kv_width, kv_width) : linear(source, kv_width);
    if (one_in(3)) {
      q = norm(q, dim);
      if (self) k = norm(k, dim);
    }
    const std::string head_dim = fmt::format("head_dim: {}", dim);
    if (one_in(2)) {
      const std::string rope = head_dim + one_of({"", ", pairs: adjacent", ", rotary_dim: 4"});
      q = node("rope", {q}, q.width, rope);
      k = node("rope", {k}, k.width, rope);
    }
    const Known weights = weights_from(node("scores", {q, k}, 0, head_dim), self);
    if (one_in(8)) node("attend", {weights, k}, heads * dim, head_dim);
    const Known mixed = node("attend", {weights, v}, heads * dim, head_dim);
    if (!one_in(3)) combine("add", x, linear(mixed, x.width));
  }

  void gated(const Known& x) {
    const size_t width = any_width();
    const bool merged = one_in(3);
    const Known source = merged ? linear(x, 2 * width) : x;
    const Known gate = activation(merged ? slice(source, 0, width) : linear(x, width));
    const Known up = merged ? slice(source, width, width) : linear(x, width);
    combine(one_in(6) ? "add" : "mul", gate, up);
  }

  void add_motif() {
    Known x = any_value();
    if (one_in(2)) x = norm(x, x.width % 24 == 0 && one_in(4) ? 12 : x.width);
    switch (below(9)) {
      case 0: linear(x, any_width()); break;
      case 1: activation(linear(x, any_width())); break;
      case 2: combine("add", x, of_width(x.width)); break;
      case 3: combine("mul", x, of_width(x.width)); break;
      case 4: slice(x, below(x.width / 4 + 1), x.width - x.width / 4); break;
      case 5: {
        const Known other = pool_[below(pool_.size())];
        node("concat", {x, other}, x.width + other.width);
        break;
      }
      case 6: gated(x); break;
      default: attention(x);
    }
  }

  std::mt19937 random_;
  bool causal_;
  std::vector<Known> pool_;
  std::string nodes_;
  size_t count_ = 0;
};

}  // namespace

std::string random_graph(uint32_t seed) { return GraphWriter(seed).write(); }

}  // namespace fuselet::test
