#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "fuselet/ops/linear.h"

namespace fuselet::runtime {

enum class WeightRole : uint8_t { matrix, gain, bias };

/// A node's claim on a weight: some or all of its outputs.
struct WeightRef {
  std::string name;
  WeightRole role = WeightRole::matrix;
  /// Of the whole weight. A gain or a bias has no inputs.
  size_t outputs = 0;
  size_t inputs = 0;
  /// It is stored [in, out].
  bool transposed = false;
  /// Added to each value of a gain.
  double offset = 0;
  size_t first = 0;
  size_t count = outputs;

  Dims stored_shape() const;
  WeightRef part(size_t start, size_t size) const;
};

struct StoredWeight {
  /// Of stored_shape(), with contiguous rows.
  ConstTensor tensor;
  /// Keeps the tensor alive.
  std::shared_ptr<const void> owner;
  /// If set, takes back the pages under a part of it; they return if they are read again.
  std::function<void(const ops::ConstMatrix& part)> release;
  /// If set, the tensor's data is dense rows of such blocks, and its dtype means nothing.
  std::optional<ops::Format> blocks;

  ops::QuantizedMatrix quantized() const;
};

/// Where weights come from: files, memory or a seed.
class WeightSource {
 public:
  virtual ~WeightSource() = default;
  /// The whole weight of that name. Throws if there is none.
  virtual StoredWeight find(const WeightRef& weight) const = 0;

  /// Throws unless the weight is there, and of the claimed shape.
  virtual void check(const WeightRef& weight) const;
  /// What it is packed as, unless it is rounded.
  virtual ops::Format format_of(const WeightRef& weight) const;
  bool is_quantized(const WeightRef& weight) const { return ops::is_quantized(format_of(weight)); }
  /// The weight, and the claimed part of it as floats.
  std::pair<StoredWeight, ops::ConstMatrix> read(const WeightRef& weight) const;
};

/// How a float matrix is quantised.
struct Rounding {
  ops::Format format = ops::Format::q8;
  /// Of the norm that makes its input, if one does.
  std::optional<WeightRef> gain;
};

/// Weights as kernels read them, prepared once however many nodes and programs use them.
class WeightStore {
 public:
  /// The float matrices named in `rounded` are quantised.
  WeightStore(const WeightSource& source, const ops::Context& context,
              std::map<std::string, Rounding> rounded = {})
      : source_(source), context_(context), rounded_(std::move(rounded)) {}

  /// Also that no earlier claim gave the name another shape.
  void check(const WeightRef& weight);
  /// Throws unless the weights that were checked since the last call will fit in memory.
  void require_room();
  const ops::PackedWeight& packed(const WeightRef& weight);
  /// Lives as long as the store's memory(). Empty if there is no weight.
  std::span<const float> vector(const std::optional<WeightRef>& weight);

  /// Owns all that the store has handed out, and outlives it.
  std::shared_ptr<const void> memory() const { return prepared_; }
  size_t bytes() const;
  /// Whether any matrix that has been checked is, or will be, quantised.
  bool is_quantized() const { return quantized_; }

 private:
  using Key = std::tuple<std::string, size_t, size_t, bool, double, size_t, size_t>;
  struct Prepared {
    std::map<Key, ops::PackedWeight> matrices;
    std::map<Key, std::vector<float>> vectors;
  };
  static Key key_of(const WeightRef& weight);

  const WeightSource& source_;
  const ops::Context& context_;
  std::map<std::string, Rounding> rounded_;
  bool quantized_ = false;
  size_t awaited_bytes_ = 0;
  ops::Pool pool_;
  std::map<std::string, Dims> shapes_;
  std::shared_ptr<Prepared> prepared_ = std::make_shared<Prepared>();
};

}  // namespace fuselet::runtime
