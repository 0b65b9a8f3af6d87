// The potentials that Python can make.
#pragma once

#include <nanobind/stl/variant.h>

#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille::python {

using AnyPotential =
    std::variant<const Table*, const Potts*, const TruncatedLinear*, const TruncatedQuadratic*, const Patterns*,
                 const Deviations*, const Mixture*, const PnPotts*, const LabelCost*, const FourierPotential*>;

}  // namespace quadrille::python
