// The definitions of qdm_writer.hpp.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/io/detail/qdm_potentials.hpp"
#include "quadrille/io/qdm_writer.hpp"

namespace quadrille::detail {

inline void write_candidates(std::ostream& out, const CandidateLists& lists) {
  for (CandidateLists::ListId list = 0; list < lists.list_count(); ++list) {
    const int dimensions = lists.list_dimensions(list);
    out << "candidates " << Exact{lists.list_values(list).size() / dimensions} << ' ' << Exact{dimensions} << ' ';
    write_numbers(out, lists.list_values(list));
    out << '\n';
  }
}

template <Cost T>
void write_variables(std::ostream& out, const FactorGraph<T>& graph) {
  const CandidateLists& lists = Inside::candidates(graph);
  const auto labels_of = [&](Variable v) { return std::pair(lists.list_of(v), graph.label_count(v)); };
  for (Variable first = 0, end = 0; first < graph.variable_count(); first = end) {
    while (end < graph.variable_count() && labels_of(end) == labels_of(first)) ++end;
    const auto [list, count] = labels_of(first);
    const bool listed = list != CandidateLists::no_list;
    out << "variables " << Exact{end - first} << (listed ? " candidates " : " ") << Exact{listed ? list : count}
        << '\n';
  }
  if (graph.constant() != 0) out << "constant " << Exact{graph.constant()} << '\n';
  std::vector<T> buffer;
  bool any = false;
  for (Variable v = 0; v < graph.variable_count() && !any; ++v)
    any = std::ranges::any_of(graph.unaries(v, buffer), [](T cost) { return cost != 0; });
  if (!any) return;
  out << "unaries\n";
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    write_numbers(out, graph.unaries(v, buffer));
    out << '\n';
  }
}

template <Cost T>
void write_batch(std::ostream& out, const Batch<T>& batch) {
  const Exact id{static_cast<int>(batch.potential_id)};
  if (const Stencil* stencil = batch.stencil) {
    out << "grid " << Exact{stencil->grid().first()} << ' ' << Exact{stencil->grid().dimensions()};
    write_numbers(out, stencil->grid().extents());
    out << "\nstencil " << id << ' ' << Exact{stencil->step()} << ' ';
    write_numbers(out, stencil->offsets());
    out << (batch.weights.size() == 1 ? "  weight" : "  weights");
    write_numbers(out, batch.weights);
    out << '\n';
    return;
  }
  out << "factors " << id << ' ' << Exact{batch.size} << '\n';
  std::vector<Variable> unused;
  for (std::size_t k = 0; k < batch.size; ++k) {
    out << ' ' << Exact{batch.weight(k)} << ' ';
    write_numbers(out, batch.scope(k, unused));
    out << '\n';
  }
}

/// Throws `LimitExceeded` for a graph that could not be written to its end, or not be read back.
template <Cost T>
void require_fits_qdm(const FactorGraph<T>& graph) {
  require_within(static_cast<double>(graph.total_labels()), limits::listed_labels, "labels of all variables of a file");
  for (std::size_t p = 0; p < graph.potential_count(); ++p) {
    const PotentialView<T> potential = graph.potential(static_cast<PotentialId>(p));
    if (potential.is_table() || potential.has_envelope() || visit_built_in(potential, [](const auto&) {})) continue;
    require_within(labelling_count(potential.shape()), limits::enumeration, "potential ", p,
                   " has no envelope, and so is written as a table; its labellings");
  }
}

template <Cost T>
void write_qdm_text(std::ostream& out, const FactorGraph<T>& model) {
  require_fits_qdm(model);
  const CandidateLists& lists = Inside::candidates(model);
  const int lowest_version = lists.list_count() > 0 ? 2 : 1;
  out << "quadrille " << Exact{lowest_version} << '\n';
  write_candidates(out, lists);
  write_variables(out, model);
  for (std::size_t p = 0; p < model.potential_count(); ++p) {
    write_potential(out << "potential ", model.potential(static_cast<PotentialId>(p)));
    out << '\n';
  }
  for (std::size_t b = 0; b < model.batch_count(); ++b) write_batch(out, model.batch(b));
  finish_writing(out << "end\n");
}

}  // namespace quadrille::detail
