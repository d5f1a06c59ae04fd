#include "fuselet/ops.h"

#include <cmath>

#include "ops/support.h"
#include "python/binding/arrays.h"
#include "python/binding/interrupt.h"

namespace fuselet::python {
namespace {

/// The calling thread's.
std::unique_ptr<ops::Context>& context() {
  thread_local auto context = std::make_unique<ops::Context>();
  return context;
}

/// An argument as float32 rows: in place where they lie so, and otherwise converted.
class Operand {
 public:
  Operand(nb::handle object, std::string_view name) {
    if (object.is_none()) return;
    held_ = readable(object, "argument", name);
    const ConstTensor& given = held_.tensor;
    require(shape().rank() > 0, "the argument '{}' needs at least one dimension", name);
    if (given.dtype == DType::f32 && ops::even_row_stride(given.shape, given.strides)) {
      rows = given;
      return;
    }
    converted_ = Array(shape());
    ops::convert(*context(), given, converted_);
    rows = converted_;
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand() = default;

  const Dims& shape() const { return held_.tensor.shape; }
  /// Of [..., tokens, features].
  size_t tokens() const { return shape().rank() > 1 ? shape()[shape().rank() - 2] : 1; }
  Dims batch() const {
    return Dims(std::span(shape().begin(), std::max<size_t>(shape().rank(), 2) - 2));
  }
  Dims shape_with(size_t width) const {
    std::vector sizes(shape().begin(), shape().end());
    sizes.back() = width;
    return Dims(sizes);
  }
  std::span<const float> vector() const {
    require(shape().rank() <= 1 && shape().count() > 0,
            "a gain or bias must be a vector, but is {}", shape().text());
    return {rows.row(0), rows.width};
  }

  ops::ConstMatrix rows;

 private:
  Held<ConstTensor> held_;
  Array converted_;
};

/// The array that `body(context, y)` writes.
template <class Body>
Floats computed(const Dims& shape, const Body& body) {
  Floats y = new_floats(shape);
  const ops::Matrix rows = tensor_of(y);
  interruptibly([&](const Flag* cancel) {
    const std::unique_ptr<ops::Context, void (*)(ops::Context*)> watching(
        context().get(), [](ops::Context* watched) { watched->watch(nullptr); });
    watching->watch(cancel);
    body(*watching, rows);
  });
  return y;
}

Floats norm(nb::handle input, nb::handle gain, nb::handle bias, ops::Norm norm) {
  const Operand x(input, "x");
  const Operand gains(gain, "weight");
  const Operand biases(bias, "bias");
  norm.gain = gains.vector();
  norm.bias = biases.vector();
  return computed(x.shape(), [&](auto& context, auto y) { normalize(context, x.rows, norm, y); });
}

Floats unary(nb::handle input, ops::Unary function) {
  const Operand x(input, "x");
  return computed(x.shape(),
                  [&](auto& context, auto y) { ops::apply(context, x.rows, function, y); });
}

Floats rope(nb::handle input, size_t head_dim, double theta, std::string_view pairs,
            size_t position) {
  const Operand x(input, "x");
  require(pairs == "half" || pairs == "adjacent", "rope: pairs must be 'half' or 'adjacent'");
  require(head_dim > 0 && head_dim <= x.rows.width, "rope: head_dim must be from 1 to {}",
          x.rows.width);
  require(theta > 0, "rope: theta is {}, but must be positive", theta);
  const auto pairing = pairs == "half" ? ops::Pairs::half : ops::Pairs::adjacent;
  return computed(x.shape(), [&](auto& context, auto y) {
    const ops::Rotations rotations(ops::rope_frequencies(head_dim, theta), pairing);
    const size_t tokens = x.tokens();
    Array angles({tokens, rotations.width()});
    rotations.fill(position, angles);
    for (size_t row = 0; row < y.rows; row += tokens) {
      ops::rope(context, x.rows.take_rows(row, tokens), {head_dim, head_dim, pairing, angles},
                y.take_rows(row, tokens));
    }
  });
}

Floats attention(nb::handle queries, nb::handle keys, nb::handle values, size_t head_dim,
                 std::optional<float> scale, bool causal, size_t window, float softcap,
                 size_t position) {
  const Operand q(queries, "q");
  const Operand k(keys, "k");
  const Operand v(values, "v");
  require(head_dim > 0 && k.rows.width >= head_dim, "attention: head_dim must be from 1 to {}",
          k.rows.width);
  require(q.batch() == k.batch() && k.batch() == v.batch(),
          "attention: q {}, k {} and v {} disagree on their batch", q.shape().text(),
          k.shape().text(), v.shape().text());
  const size_t kv_heads = k.rows.width / head_dim;
  const ops::Heads heads{q.rows.width / head_dim, kv_heads, head_dim, v.rows.width / kv_heads};
  const ops::Attention attention{.heads = heads,
                                 .scale = scale.value_or(1 / std::sqrt(float(head_dim))),
                                 .softcap = softcap,
                                 .mask = {causal, window}};
  const std::vector sequences(q.batch().count(), ops::Sequence{q.tokens(), k.tokens(), position});
  return computed(q.shape_with(heads.query_heads * heads.value_dim), [&](auto& context, auto y) {
    const ops::Buffer workspace(
        attention_workspace(context, heads, ops::AttentionExtent::of(sequences)));
    ops::attention(context, {q.rows, k.rows, v.rows}, attention, sequences, y, workspace);
  });
}

class Linear {
 public:
  Linear(nb::handle weight, nb::handle bias) : weight_(packed(weight)) {
    const Operand biases(bias, "bias");
    bias_.assign(biases.vector().begin(), biases.vector().end());
  }

  Floats operator()(nb::handle input) const {
    const Operand x(input, "x");
    return computed(x.shape_with(weight_.outputs()), [&](auto& context, auto y) {
      const ops::Step steps[] = {ops::Bias{bias_}};
      const ops::Segment segments[] = {{{&weight_, {steps, bias_.empty() ? 0U : 1U}}, y}};
      const ops::Linear linear{.segments = segments};
      ops::linear(context, x.rows, linear, ops::Buffer(linear_workspace(context, y.rows, linear)));
    });
  }

 private:
  static ops::PackedWeight packed(nb::handle object) {
    const Operand weight(object, "weight");
    require(weight.shape().rank() == 2, "linear: the weight is {}, but must be [out, in]",
            weight.shape().text());
    const GilRelease release;
    return {*context(), weight.rows};
  }

  ops::PackedWeight weight_;
  std::vector<float> bias_;
};

}  // namespace

void bind_ops(nb::module_& module) {
  module.def(
      "configure",
      [](size_t threads, const std::string& isa) {
        context() = std::make_unique<ops::Context>(ops::ContextOptions{threads, isa});
      },
      nb::kw_only(), "threads"_a = 0, "isa"_a = "",
      "Sets the threads and the instruction set of this thread's operator calls.");
  module.def(
      "rms_norm",
      [](nb::handle x, nb::handle weight, float eps) {
        return norm(x, weight, nb::none(), {.eps = eps});
      },
      "x"_a, "weight"_a = nb::none(), nb::kw_only(), "eps"_a = 1e-5);
  module.def(
      "layer_norm",
      [](nb::handle x, nb::handle weight, nb::handle bias, float eps) {
        return norm(x, weight, bias, {.centred = true, .eps = eps});
      },
      "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(), "eps"_a = 1e-5);
  module.def(
      "softmax",
      [](nb::handle input) {
        const Operand x(input, "x");
        return computed(x.shape(), [&](auto& context, auto y) { softmax(context, x.rows, y); });
      },
      "x"_a, "Over the last dimension. A row that is all -inf gives zeros.");

  using ops::Function;
  for (const ops::FunctionDefinition& definition : ops::kFunctionDefinitions) {
    if (definition.function == Function::identity || !definition.parameter.empty()) continue;
    module.def(
        std::string(definition.name).c_str(),
        [function = definition.function](nb::handle x) { return unary(x, {function}); }, "x"_a);
  }
  module.def(
      "softcap", [](nb::handle x, float cap) { return unary(x, {Function::softcap, cap}); }, "x"_a,
      "cap"_a, "cap * tanh(x / cap)");

  module.def("rope", &rope, "x"_a, nb::kw_only(), "head_dim"_a, "theta"_a = 10000.0,
             "pairs"_a = "half", "position"_a = 0,
             "Turns each head of [..., tokens, features]. The first token is at `position`.");
  module.def("attention", &attention, "q"_a, "k"_a, "v"_a, nb::kw_only(), "head_dim"_a,
             "scale"_a = nb::none(), "causal"_a = false, "window"_a = 0, "softcap"_a = 0.0,
             "position"_a = 0,
             "Of [..., tokens, features], heads side by side. The first query is at `position`.");
  nb::class_<Linear>(module, "Linear", "x @ weight.T + bias, with the weight packed once.")
      .def(nb::init<nb::handle, nb::handle>(), "weight"_a, "bias"_a = nb::none())
      .def("__call__", &Linear::operator(), "x"_a);
}

}  // namespace fuselet::python
