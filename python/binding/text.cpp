#include <algorithm>

#include "fuselet/embed.h"
#include "fuselet/generate.h"
#include "python/binding/arrays.h"
#include "python/binding/interrupt.h"

namespace fuselet::python {
namespace {

using Contents = std::vector<std::variant<std::string, TokenIds>>;

struct Request : GenerateOptions {
  bool add_special_tokens = true;
};

/// A stream may be read by another thread than the one that started it, so the flag is its own.
class InterruptibleGenerator : public Generator {
 public:
  using Generator::Generator;

  void begin(const Contents& contents, Request request) {
    std::vector<Prompt> prompts;
    for (const auto& content : contents) {
      prompts.emplace_back("", EncodeOptions{request.add_special_tokens}).content = content;
    }
    request.cancel = &flag_;
    start(prompts, request);
  }

  std::optional<std::string> advance() {
    const auto piece = interruptibly([&](const Flag*) { return next(); }, flag_);
    return piece ? std::optional(piece->text) : std::nullopt;
  }

  std::vector<Generation> finish() {
    const auto drain = [&](const Flag*) {
      while (next()) continue;
      return results();
    };
    return interruptibly(drain, flag_);
  }

 private:
  Flag flag_ = false;
};

void bind_tokenizer(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<Tokenizer>(module, "Tokenizer", "Text to ids and back. Threads may share it.")
      .def(nb::init<const Path&>(), "source"_a, WithoutGil(),
           "Reads a tokenizer.json, a model folder or a GGUF file.")
      .def_static("find", &Tokenizer::find, "source"_a, WithoutGil(),
                  "The same, or None for a model that comes without a tokenizer.")
      .def(
          "encode",
          [](const Tokenizer& self, const nb::str& text, bool add_special_tokens) {
            const std::string_view view = view_of(text);
            const GilRelease release;
            return self.encode(view, {add_special_tokens});
          },
          "text"_a, nb::kw_only(), "add_special_tokens"_a = true)
      .def(
          "decode",
          [](const Tokenizer& self, const TokenIds& ids, bool skip_special_tokens) {
            return self.decode(ids, {skip_special_tokens});
          },
          "ids"_a, nb::kw_only(), "skip_special_tokens"_a = true, WithoutGil())
      .def("token", &Tokenizer::token, "id"_a, "As the vocabulary spells it.")
      .def("id", &Tokenizer::id, "token"_a)
      .def("__len__", &Tokenizer::size)
      .def_prop_ro("chat_template", [](const Tokenizer& self) { return self.info().chat_template; })
      .def_prop_ro("named_tokens", [](const Tokenizer& self) { return self.info().named_tokens; });
}

void bind_generator(nb::module_& module) {
  nb::class_<Request>(module, "GenerateOptions")
      .def(nb::init())
      .def_rw("max_tokens", &Request::max_tokens)
      .def_rw("temperature", &Request::temperature)
      .def_rw("top_k", &Request::top_k)
      .def_rw("top_p", &Request::top_p)
      .def_rw("min_p", &Request::min_p)
      .def_rw("repetition_penalty", &Request::repetition_penalty)
      .def_rw("seed", &Request::seed)
      .def_rw("stop_ids", &Request::stop_ids)
      .def_rw("model_defaults", &Request::model_defaults)
      .def_rw("speculate", &Request::speculate)
      .def_rw("batch", &Request::batch)
      .def_rw("add_special_tokens", &Request::add_special_tokens);
  nb::class_<Generation>(module, "Generation", "The continuation of one prompt.")
      .def_ro("text", &Generation::text)
      .def_ro("ids", &Generation::ids)
      .def_prop_ro("finish", [](const Generation& self) { return name_of(self.finish); })
      .def_ro("seed", &Generation::seed)
      .def_ro("prompt_tokens", &Generation::prompt_tokens)
      .def_ro("reused_tokens", &Generation::reused_tokens)
      .def_ro("prefill_seconds", &Generation::prefill_seconds)
      .def_ro("decode_seconds", &Generation::decode_seconds)
      .def("__repr__", &Generation::summary);
  nb::class_<InterruptibleGenerator>(module, "Generator")
      .def(nb::init<const Model&, std::optional<Tokenizer>>(), "model"_a, "tokenizer"_a.none(),
           WithoutGil())
      .def("begin", &InterruptibleGenerator::begin, WithoutGil())
      .def("advance", &InterruptibleGenerator::advance)
      .def("finish", &InterruptibleGenerator::finish);
}

void bind_embedder(nb::module_& module) {
  nb::class_<EmbedOptions>(module, "EmbedOptions")
      .def(nb::init())
      .def_rw("prompt", &EmbedOptions::prompt)
      .def_rw("prompt_name", &EmbedOptions::prompt_name)
      .def_rw("max_tokens", &EmbedOptions::max_tokens);
  nb::class_<Embedder>(module, "Embedder")
      .def(nb::init<const Model&>(), WithoutGil())
      .def("embed",
           [](Embedder& self, const nb::typed<nb::list, nb::str>& given, EmbedOptions options) {
             std::vector<std::string> texts;
             for (const nb::handle text : given) texts.emplace_back(view_of(text));
             auto [vectors, counts] = interruptibly([&](const Flag* cancel) {
               options.cancel = cancel;
               return self.embed(texts, options);
             });
             const Floats floats = new_floats(vectors.shape);
             std::ranges::copy(vectors.values, floats.data());
             return std::tuple(floats, counts.cut_texts, counts.max_tokens);
           });
}

}  // namespace

void bind_text(nb::module_& module) {
  bind_tokenizer(module);
  bind_generator(module);
  bind_embedder(module);
}

}  // namespace fuselet::python
