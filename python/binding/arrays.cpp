#include "python/binding/arrays.h"

#include <optional>

#include "ops/support.h"

namespace fuselet::python {
namespace {

std::optional<DType> element_type(nb::dlpack::dtype type) {
  using enum nb::dlpack::dtype_code;
  constexpr std::pair<nb::dlpack::dtype_code, DType> kTypes[] = {
      {Float, DType::f32}, {Float, DType::f16}, {Bfloat, DType::bf16}, {Float, DType::f64},
      {Int, DType::i8},    {Int, DType::i16},   {Int, DType::i32},     {Int, DType::i64},
      {UInt, DType::u8},   {UInt, DType::u16},  {UInt, DType::u32},    {UInt, DType::u64},
      {Bool, DType::u8}};
  for (const auto& [code, dtype] : kTypes) {
    if (type == nb::dlpack::dtype{uint8_t(code), uint8_t(8 * size_of(dtype)), 1}) return dtype;
  }
  return std::nullopt;
}

template <class Source>
Dims shape_of(const Source& array) {
  return Dims(std::span(reinterpret_cast<const size_t*>(array.shape_ptr()), array.ndim()));
}

/// A PyTorch tensor becomes a capsule, since its own __dlpack__ takes microseconds and drops the
/// sign of a lazily negated view. Such a view cannot be written.
nb::object exported(nb::handle object, bool to_write) {
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (PyObject_CheckBuffer(object.ptr()) || !torch || !nb::hasattr(object, "is_neg")) {
    return nb::borrow(object);
  }
  const bool negated = nb::cast<bool>(object.attr("is_neg")());
  if (negated && to_write) return nb::none();
  return torch.attr("to_dlpack")(negated ? object.attr("resolve_neg")() : nb::borrow(object));
}

/// Nothing unless it lies in this process's memory, with elements of a type that we know.
template <class View, class... Access>
std::optional<Held<View>> try_view(nb::handle object) {
  nb::ndarray<nb::device::cpu, Access...> array;
  if (!nb::try_cast(exported(object, std::is_same_v<View, Tensor>), array, false) ||
      !array.is_valid())
    return std::nullopt;
  const std::optional<DType> dtype = element_type(array.dtype());
  if (!dtype) return std::nullopt;
  const Dims strides(std::span(reinterpret_cast<const size_t*>(array.stride_ptr()), array.ndim()));
  return Held<View>{nb::ndarray<nb::ro>(array), {array.data(), *dtype, shape_of(array), strides}};
}

size_t checksum_from(const ConstTensor& tensor, size_t axis, const char* data) {
  const size_t size = size_of(tensor.dtype);
  const std::hash<std::string_view> hash;
  if (axis == tensor.shape.rank()) return hash({data, size});
  if (axis + 1 == tensor.shape.rank() && tensor.strides[axis] == 1) {
    return hash({data, tensor.shape[axis] * size});
  }
  size_t sum = 0;
  for (size_t i = 0; i < tensor.shape[axis]; ++i) {
    const char* part = data + ptrdiff_t(i * tensor.strides[axis] * size);
    sum = 31 * sum + checksum_from(tensor, axis + 1, part);
  }
  return sum;
}

}  // namespace

Held<ConstTensor> readable(nb::handle object, std::string_view role, std::string_view name) {
  try {
    if (auto held = try_view<ConstTensor, nb::ro>(object)) return std::move(*held);
    const nb::object array =
        call_method(nb::module_::import_("numpy"), "asarray", "(O)", object.ptr());
    return try_view<ConstTensor, nb::ro>(
               call_method(array, "astype", "sss", "float64", "C", "same_kind"))
        .value();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("the {} '{}' is not an array of real numbers on the CPU: {}", role, name,
         nb::str(error.value()).c_str());
  } catch (const Error& error) {
    fail("the {} '{}': {}", role, name, error.what());
  }
}

Held<Tensor> writable(nb::handle object, std::string_view name) {
  auto held = try_view<Tensor>(object);
  require(held.has_value(), "the output '{}' is not a writable array on the CPU", name);
  return std::move(*held);
}

Floats new_floats(const Dims& shape) {
  static nb::handle empty;
  static nb::handle float32;
  if (!empty) {
    const auto numpy = nb::module_::import_("numpy");
    float32 = numpy.attr("dtype")("float32").release();
    empty = nb::object(numpy.attr("empty")).release();
  }
  nb::list sizes;
  for (const size_t size : shape) sizes.append(size);
  return nb::cast<Floats>(empty(sizes, float32));
}

Tensor tensor_of(const Floats& floats) { return {floats.data(), shape_of(floats)}; }

size_t checksum(const ConstTensor& tensor) {
  if (tensor.data == nullptr) return 0;
  return checksum_from(tensor, 0, static_cast<const char*>(tensor.data));
}

}  // namespace fuselet::python
