// Python's arrays as fuselet's views, and back. All of it needs the GIL.
#pragma once

#include <nanobind/ndarray.h>

#include "fuselet/tensor.h"
#include "python/binding/binding.h"

namespace fuselet::python {

/// A view, with what keeps its memory alive.
template <class View>
struct Held {
  nb::ndarray<nb::ro> owner;
  View tensor;
};

/// A DLPack array or a buffer is read in place; anything else, such as a list, goes through NumPy.
/// Messages call it "the `role` '`name`'".
Held<ConstTensor> readable(nb::handle object, std::string_view role, std::string_view name);
Held<Tensor> writable(nb::handle object, std::string_view name);

using Floats = nb::ndarray<nb::numpy, float>;

/// Uninitialised.
Floats new_floats(const Dims& shape);
Tensor tensor_of(const Floats& floats);

/// Of the values, in the order of their indices.
size_t checksum(const ConstTensor& tensor);

}  // namespace fuselet::python
