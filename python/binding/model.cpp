#include <cmath>

#include "fuselet/profile.h"
#include "models/checkpoint/hub.h"
#include "ops/support.h"
#include "python/binding/arrays.h"
#include "python/binding/interrupt.h"

namespace fuselet::python {
namespace {

Param to_param(nb::handle value, size_t depth = 0) {
  require(depth < 64, "the params are nested too deeply");
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return std::string(view_of(value));
  if (nb::hasattr(value, "tolist")) return to_param(value.attr("tolist")(), depth + 1);
  if (double number = 0; nb::try_cast(value, number)) return number;
  if (nb::isinstance<nb::dict>(value)) {
    Param::Map map;
    for (const auto [key, item] : nb::borrow<nb::dict>(value)) {
      map.emplace(view_of(key), to_param(item, depth + 1));
    }
    return map;
  }
  require(nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value),
          "a param cannot be of the type {}", nb::inst_name(value).c_str());
  Param::List list;
  for (const nb::handle item : value) list.push_back(to_param(item, depth + 1));
  return list;
}

/// A target with its options, whose weights in memory stay alive with it.
class Source {
 public:
  Source(Target target, LoadOptions options, const NamedObjects& params,
         const std::optional<NamedObjects>& tensors)
      : target_(std::move(target)), options_(std::move(options)) {
    options_.params = to_param(params).map();
    if (!tensors) return;
    for (const auto [key, object] : *tensors) {
      try {
        const auto& held = held_.emplace_back(readable(object, "weight", view_of(key)));
        options_.tensors.emplace(view_of(key), held.tensor);
      } catch (const Error& error) {
        // A state_dict may hold anything beside the weights, so this is a fault only if one is
        // missed.
        if (unread_.empty()) unread_ = fmt::format(" ({})", error.what());
      }
    }
    require(!held_.empty(), "the weights hold no array{}", unread_);
  }

  /// Returns `call(target, options)`.
  template <class Call>
  auto operator()(const Call& call) const {
    return interruptibly([&](const Flag* cancel) {
      LoadOptions options = options_;
      options.cancel = cancel;
      try {
        return call(target_, options);
      } catch (const Error& error) {
        fail("{}{}", error.what(), unread_);
      }
    });
  }

  size_t weights_checksum() const {
    size_t sum = 0;
    for (const auto& held : held_) sum = 31 * sum + checksum(held.tensor);
    return sum;
  }

 private:
  Target target_;
  LoadOptions options_;
  std::vector<Held<ConstTensor>> held_;
  std::string unread_;
};

void bind_options(nb::module_& module) {
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def(nb::init())
      .def_rw("weights", &LoadOptions::weights)
      .def_rw("family", &LoadOptions::family)
      .def_rw("prefix", &LoadOptions::prefix)
      .def_rw("quantize", &LoadOptions::quantize)
      .def_rw("fuse", &LoadOptions::fuse)
      .def_rw("disabled_rules", &LoadOptions::disabled_rules)
      .def_rw("threads", &LoadOptions::threads)
      .def_rw("isa", &LoadOptions::isa)
      .def_rw("seed", &LoadOptions::seed);
  nb::class_<Workload>(module, "Workload")
      .def(nb::init())
      .def_rw("tokens", &Workload::tokens)
      .def_rw("batch", &Workload::batch)
      .def_rw("depth", &Workload::depth)
      .def_rw("decode", &Workload::decode);
}

void bind_loaded(nb::module_& module) {
  nb::class_<Model::Port>(module, "Port", "An input or an output of a model.")
      .def_ro("name", &Model::Port::name)
      .def_ro("shape", &Model::Port::shape)
      .def_ro("features", &Model::Port::features)
      .def_ro("integers", &Model::Port::integers)
      .def_ro("optional", &Model::Port::optional)
      .def("__repr__", [](const Model::Port& port) { return port.name + " " + port.shape; });
  nb::class_<Model>(module, "Model")
      .def_prop_ro("name", &Model::name)
      .def_prop_ro("path", [](const Model& model) { return model.origin().path.string(); })
      .def_prop_ro("context_length",
                   [](const Model& model) { return model.origin().context_length; })
      .def_prop_ro("inputs", &Model::inputs)
      .def_prop_ro("outputs", &Model::outputs)
      .def_prop_ro("has_random_weights", &Model::has_random_weights)
      .def_prop_ro("is_causal", &Model::is_causal)
      .def_prop_ro("weight_bytes", &Model::weight_bytes);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_options(module);
  bind_loaded(module);
  using Path = std::filesystem::path;
  nb::class_<Source>(module, "Source")
      .def(
          "__init__",
          [](Source* self, const std::optional<Path>& path, const std::string& yaml,
             const LoadOptions& options, const NamedObjects& params,
             const std::optional<NamedObjects>& tensors) {
            new (self) Source(path ? Target(*path) : Target::Yaml{yaml}, options, params, tensors);
          },
          "path"_a.none(), "yaml"_a, "options"_a, "params"_a, "tensors"_a.none())
      .def("weights_checksum", &Source::weights_checksum, WithoutGil())
      .def("load", [](const Source& source) { return source(load); })
      .def("explain",
           [](const Source& source, const Workload& workload) {
             return source([&](const Target& target, const LoadOptions& options) {
               const Explanation result = explain(target, options, workload);
               return std::tuple(result.text, result.json, result.dot);
             });
           })
      .def(
          "profile",
          [](const Source& source, const std::vector<Workload>& workloads, bool ablate,
             std::optional<double> seconds, const std::optional<std::string>& title) {
            require(!seconds || (*seconds >= 0 && std::isfinite(*seconds)),
                    "seconds must be finite, and not negative");
            return source([&](const Target& target, const LoadOptions& options) {
              Profile result = profile(target, options, {workloads, ablate, seconds});
              result.name = title.value_or(result.name);
              return std::tuple(result.text(), result.json(), result.html(), result.trace());
            });
          },
          "workloads"_a, "ablate"_a, "seconds"_a.none(), "title"_a.none());
  module.def("hub_name", [](const Path& path) {
    const auto name = models::HubName::parse(path);
    return name ? std::optional(std::tuple(name->repository, name->revision, name->file.string()))
                : std::nullopt;
  });
}

}  // namespace fuselet::python
