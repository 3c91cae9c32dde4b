// NumPy arrays in and out without copies, and long calls that Ctrl-C can interrupt.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "common/parallel.h"
#include "grammar/lattice.h"
#include "grammar/sites.h"

namespace adnn::bindings {

namespace nb = nanobind;
using namespace nb::literals;

template <class T>
using Array = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using Array2 = nb::ndarray<const T, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

template <class T>
View<T> view(const Array<T>& array) {
  return {array.data(), array.size()};
}

template <class T>
View<T> flat(const Array2<T>& array) {
  return {array.data(), array.size()};
}

template <class T>
Matrix<T> matrix(const Array2<T>& array) {
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
Ragged<T> ragged(const Array<T>& values, const Array<int64_t>& offsets) {
  return {view(values), view(offsets)};
}

// The two nodes of each arc of some lattices. Sentences have None.
inline View<WordArc> word_arcs(const Array2<int16_t>& nodes) {
  if (!nodes.is_valid()) return {};
  require(nodes.shape(1) == 2, "an arc has two nodes");
  return {reinterpret_cast<const WordArc*>(nodes.data()), nodes.shape(0)};
}

// Hands the vector's memory to NumPy, as a matrix if `columns` is given.
template <class T>
nb::object to_numpy(std::vector<T>&& values, size_t columns = 0) {
  auto* owned = new std::vector<T>(std::move(values));
  nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  const size_t shape[] = {columns ? owned->size() / columns : owned->size(), columns};
  return nb::cast(nb::ndarray<nb::numpy, T>(owned->data(), columns ? 2 : 1, shape, owner));
}

inline void export_sites(Sites&& sites, size_t width, nb::dict& out) {
  out["site_offsets"] = to_numpy(std::move(sites.offsets));
  out["site_patterns"] = to_numpy(std::move(sites.patterns));
  out["site_positions"] = to_numpy(std::move(sites.positions), width);
}

// `progress` is None, or is called with the share of the work that is done.
inline Workers interruptible(int threads, nb::handle progress = nb::none()) {
  return {threads, [progress](double done) {
            const nb::gil_scoped_acquire gil;
            if (PyErr_CheckSignals()) throw nb::python_error();
            if (!progress.is_none()) progress(done);
          }};
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

void bind_alignment(nb::module_& module);
void bind_arpa(nb::module_& module);
void bind_beam(nb::module_& module);
void bind_forest(nb::module_& module);
void bind_formats(nb::module_& module);
void bind_grammar(nb::module_& module);
void bind_language_model(nb::module_& module);
void bind_search(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_words(nb::module_& module);

}  // namespace adnn::bindings
