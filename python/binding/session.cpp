#include "fuselet/session.h"

#include <algorithm>

#include "ops/support.h"
#include "python/binding/arrays.h"
#include "python/binding/interrupt.h"

namespace fuselet::python {
namespace {

using Lengths = std::map<std::string, std::vector<size_t>>;

/// A session that makes its results as NumPy arrays.
class NumpySession : public Session {
 public:
  NumpySession(const Model& model, const SessionOptions& options)
      : Session(model, options), ports_(model.outputs()) {}

  /// No other thread may change `given` or `out`, whose keys are read without the GIL.
  NamedObjects call(bool stepping, const NamedObjects& given, const Lengths& lengths,
                    const std::optional<NamedObjects>& out, bool last_only) {
    std::vector<nb::ndarray<nb::ro>> owners;
    std::vector<Input> inputs;
    for (const auto [key, object] : given) {
      const std::string_view name = view_of(key);
      auto [owner, tensor] = readable(object, "input", name);
      owners.push_back(std::move(owner));
      inputs.push_back({name, tensor});
    }
    for (const auto& [name, each] : lengths) {
      const auto input = std::ranges::find(inputs, name, &Input::name);
      require(input != inputs.end(), "there are lengths for '{}', but no such input", name);
      require(!each.empty(), "the lengths of '{}' are empty", name);
      input->lengths = each;
    }

    NamedObjects results = out.value_or(NamedObjects());
    std::vector<Output> outputs;
    if (out) {
      for (const auto [key, object] : *out) {
        auto [owner, tensor] = writable(object, view_of(key));
        owners.push_back(std::move(owner));
        outputs.push_back({view_of(key), tensor});
      }
    } else {
      for (const Dims& shape : output_shapes(inputs, {.last_only = last_only})) {
        const std::string& name = ports_[outputs.size()].name;
        const Floats floats = new_floats(shape);
        results[nb::cast(name)] = floats;
        outputs.push_back({name, tensor_of(floats)});
      }
    }
    interruptibly([&](const Flag* cancel) {
      const CallOptions options{.last_only = last_only, .cancel = cancel};
      stepping ? step(inputs, outputs, options) : run(inputs, outputs, options);
    });
    return results;
  }

 private:
  std::vector<Model::Port> ports_;
};

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init())
      .def_rw("threads", &SessionOptions::threads)
      .def_rw("isa", &SessionOptions::isa);
  nb::class_<NumpySession>(module, "Session")
      .def(nb::init<const Model&, const SessionOptions&>())
      .def("call", &NumpySession::call, "stepping"_a, "inputs"_a, "lengths"_a, "out"_a.none(),
           "last_only"_a)
      .def("reset", &Session::reset)
      .def("position", &Session::position)
      .def("rewind", &Session::rewind)
      .def_prop_ro("threads", &Session::threads)
      .def_prop_ro("isa", &Session::isa)
      .def_prop_ro("workspace_bytes", &Session::workspace_bytes)
      .def_prop_ro("cache_bytes", &Session::cache_bytes);
}

}  // namespace fuselet::python
