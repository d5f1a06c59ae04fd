#include "fuselet/session.h"

#include "models/boundary.h"
#include "models/call_tensors.h"
#include "models/loader.h"
#include "runtime/executor.h"
#include "runtime/stepper.h"

namespace fuselet {
namespace {

ops::ContextOptions context_options(const Model& model, const SessionOptions& options) {
  ops::ContextOptions result = model.compiled().defaults;
  if (options.threads != 0) result.threads = options.threads;
  if (!options.isa.empty()) result.isa = options.isa;
  return result;
}

}  // namespace

class Session::State {
 public:
  State(const Model& model, const SessionOptions& options)
      : model(model),
        context(context_options(model, options)),
        tensors(model.compiled().graph()),
        executor(model.compiled().program, context),
        chunker(model.compiled().graph(), executor),
        stepper(model.compiled().program, chunker) {}

  /// Runs `body` as the session's one caller.
  template <class Body>
  decltype(auto) exclusively(const Body& body) {
    require(!busy_.exchange(true), "this session is in use; give each thread a session of its own");
    const std::unique_ptr<State, void (*)(State*)> release(this, [](State* state) {
      state->context.watch(nullptr);
      state->context.observe(nullptr);
      state->busy_ = false;
    });
    return boundary(body);
  }

  /// Also refuses a sequence that would pass the model's context.
  void measure(const Inputs& inputs, const CallOptions& options, bool stepping) {
    tensors.measure(inputs, options.last_only);
    const size_t limit = model.origin().context_length;
    for (size_t i = 0; i < tensors.batch().size() && limit > 0; ++i) {
      const size_t length =
          (stepping ? stepper.position(i) : 0) + tensors.batch().length(runtime::kTokens, i);
      require(length <= limit, "a sequence of {} tokens is longer than the model's context of {}",
              length, limit);
    }
  }

  /// A `chunk` of 0 runs without the caches.
  void call(const Inputs& inputs, const Outputs& outputs, const CallOptions& options,
            size_t chunk) {
    exclusively([&] {
      context.watch(options.cancel);
      context.observe(options.observer);
      measure(inputs, options, chunk > 0);
      tensors.bind(context, outputs);
      if (chunk == 0) {
        chunker.run(tensors.batch(), tensors.inputs(), tensors.outputs(),
                    runtime::uncached_chunk_rows(context), options.observer);
      } else {
        stepper.step(tensors.batch(), tensors.inputs(), tensors.outputs(), chunk, options.observer);
      }
    });
  }

  Model model;
  ops::Context context;
  models::CallTensors tensors;
  runtime::Executor executor;
  runtime::Chunker chunker;
  runtime::Stepper stepper;

 private:
  std::atomic<bool> busy_ = false;
};

Session::Session(const Model& model, const SessionOptions& options)
    : state_(boundary([&] { return std::make_unique<State>(model, options); })) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::run(const Inputs& inputs, const Outputs& outputs, const CallOptions& options) {
  state_->call(inputs, outputs, options, 0);
}

Arrays Session::run(const Inputs& inputs) {
  Arrays outputs = allocate_outputs(inputs);
  run(inputs, outputs);
  return outputs;
}

void Session::step(const Inputs& inputs, const Outputs& outputs, const CallOptions& options) {
  state_->call(inputs, outputs, options, runtime::kChunkRows);
}

Arrays Session::step(const Inputs& inputs) {
  Arrays outputs = allocate_outputs(inputs);
  step(inputs, outputs);
  return outputs;
}

void Session::run_in_steps(size_t chunk, const Inputs& inputs, const Outputs& outputs) {
  require(chunk > 0, "a step needs at least one token");
  reset();
  state_->call(inputs, outputs, {}, chunk);
}

void Session::reset() {
  state_->exclusively([&] { state_->stepper.reset(); });
}

size_t Session::position(size_t sequence) const { return state_->stepper.position(sequence); }

size_t Session::rewind(size_t position, size_t sequence) {
  return state_->exclusively([&] { return state_->stepper.rewind(position, sequence); });
}

std::vector<Dims> Session::output_shapes(const Inputs& inputs, const CallOptions& options) {
  return state_->exclusively([&] {
    state_->measure(inputs, options, false);
    std::vector<Dims> shapes(model().compiled().graph().outputs.size());
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = state_->tensors.output_shape(i);
    return shapes;
  });
}

Arrays Session::allocate_outputs(const Inputs& inputs, const CallOptions& options) {
  return boundary([&] {
    Arrays outputs;
    for (const Dims& shape : output_shapes(inputs, options)) {
      outputs.emplace(model().compiled().graph().outputs[outputs.size()].name, shape);
    }
    return outputs;
  });
}

size_t Session::memory_for(const Inputs& inputs, bool stepping) {
  return state_->exclusively([&] {
    state_->measure(inputs, {}, stepping);
    const runtime::Batch& batch = state_->tensors.batch();
    const size_t rows = runtime::uncached_chunk_rows(state_->context);
    size_t bytes = stepping ? state_->stepper.cache_growth(batch)
                            : state_->executor.plan_for(batch, rows).bytes;
    for (size_t i = 0; i < model().compiled().graph().outputs.size(); ++i) {
      bytes = checked_size(bytes + state_->tensors.output_shape(i).count() * sizeof(float));
    }
    return bytes;
  });
}

const Model& Session::model() const { return state_->model; }
const ops::Context& Session::context() const { return state_->context; }
size_t Session::threads() const { return state_->context.threads(); }
std::string_view Session::isa() const { return state_->context.isa(); }
size_t Session::workspace_bytes() const { return state_->executor.arena_bytes(); }
size_t Session::cache_bytes() const { return state_->stepper.cache_bytes(); }

}  // namespace fuselet
