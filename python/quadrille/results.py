"""What the solvers, the transformations and the readers return."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import contiguous
from .errors import InvalidInput

if TYPE_CHECKING:
    from ._core import FactorGraph, TexturePrior

__all__ = [
    "Batch",
    "BinaryGraph",
    "EliminationOrder",
    "ExactSamples",
    "FactorMarginals",
    "Flow",
    "JointMarginals",
    "LearnedTexture",
    "LearnedWeights",
    "MarginalMap",
    "MeanFieldResult",
    "Model",
    "MultilabelGraph",
    "Partition",
    "Progress",
    "QpboSolution",
    "Ranking",
    "Report",
    "Restoration",
    "Samples",
    "Skipped",
    "Solution",
]

Labels: TypeAlias = NDArray[np.int32]
Numbers: TypeAlias = NDArray[np.float64]
Marginals: TypeAlias = Numbers | list[Numbers]
"""A row for each variable: one array where all have the same label count, and else a list of rows."""


@dataclass(frozen=True)
class Progress:
    """How far a solver has come. A callback that gets it returns False to stop the solver, and else None or True."""

    stage: str
    fraction: float
    """Of that stage, from 0 to 1."""
    iteration: int
    energy: float
    lower_bound: float
    seconds: float


@dataclass(frozen=True)
class Skipped:
    """A method that a plan left out."""

    method: str
    reason: Literal["memory", "time"]
    detail: str


@dataclass(eq=False)
class Report:
    """The part that every result shares."""

    status: Literal["exact", "approximate", "infeasible", "unreliable"]
    stop: Literal["converged", "iterations", "time", "interrupted"]
    methods: list[str]
    iterations: int
    seconds: float
    skipped: list[Skipped]


@dataclass(eq=False)
class Solution(Report):
    """A labelling, its energy, and a bound on the least energy."""

    labels: Labels
    """Empty when the status is "infeasible" or "unreliable"."""
    energy: float
    lower_bound: float


@dataclass(eq=False)
class QpboSolution(Solution):
    """A solution, with the labels that are proved."""

    persistent: Labels
    """For each variable its proved label, or -1. Some optimum agrees with all of them."""


@dataclass(eq=False)
class Ranking(Solution):
    """The best labellings in order. As a solution it is the first of them."""

    labellings: Labels
    """A row for each."""
    energies: Numbers


@dataclass(eq=False)
class Partition(Report):
    """The sum Z of exp(-energy). Logarithms are natural, and the bounds always hold."""

    log_z: float
    log_z_lower: float
    log_z_upper: float
    discarded_weight: float | None
    indicative_error: float | None
    """A guess at the error of `log_z`. It is no bound."""
    marginals: Marginals
    """Empty unless they were asked for."""

    @property
    def log10_z(self) -> float:
        return self.log_z / math.log(10)


@dataclass(eq=False)
class MeanFieldResult(Partition):
    """A sum, with the most probable label of each variable."""

    labels: Labels


@dataclass(eq=False)
class MarginalMap(Partition):
    """Labels for the query. `log_z` is the sum with those fixed, and `log_z_upper` bounds it over all choices."""

    labels: Labels


@dataclass(eq=False)
class JointMarginals(Partition):
    """A sum, with the joint distribution of each set."""

    joints: list[Numbers]
    """Each has an axis for each of its variables."""


@dataclass(eq=False)
class FactorMarginals(Partition):
    """A sum, with the distribution over each factor's variables and the mean cost of each batch."""

    factors: list[Numbers]
    """Empty arrays for factors that are switched off, or sparse and wide."""
    expected_costs: Numbers


@dataclass(eq=False)
class ExactSamples(Partition):
    """The exact sum, with independent samples."""

    labellings: Labels
    """A row for each."""


@dataclass(eq=False)
class LearnedWeights(Report):
    """A weight for each term, and the losses and the regularisation there."""

    weights: Numbers
    objective: float


@dataclass(eq=False)
class Samples(Report):
    """Labellings that were drawn from exp(-energy)."""

    labellings: Labels
    """A row for each."""
    energies: Numbers
    marginals: Marginals


@dataclass(eq=False)
class Flow(Report):
    """The value of a maximum flow; only a lower bound on it if the search was stopped."""

    value: float


@dataclass(eq=False)
class EliminationOrder:
    """An order, and the price of exact elimination along it."""

    variables: Labels
    width: int
    largest_table: float
    operations: float
    bytes: float


@dataclass(eq=False)
class LearnedTexture(Report):
    """A prior, and its mean absolute error on the noisy validation image."""

    prior: TexturePrior
    validation_error: float


@dataclass(eq=False)
class Restoration(Report):
    """The likely clean image, and its energy in `texture_graph`."""

    image: Labels
    energy: float


@dataclass(eq=False)
class MultilabelGraph:
    """A pairwise graph whose first variables are those of the original."""

    graph: FactorGraph
    original_variables: int

    def decode(self, labels: ArrayLike) -> Labels:
        """The original variables' part of a labelling of `graph`. No labels decode to no labels."""
        flat = contiguous(labels, np.int32, "labels").ravel()
        if flat.size not in (0, self.graph.variable_count):
            raise InvalidInput(f"expected {self.graph.variable_count} labels, but got {flat.size}")
        return flat[: self.original_variables].copy()


@dataclass(eq=False)
class BinaryGraph(MultilabelGraph):
    """A pairwise binary graph whose least energy over the new variables is never above the original energy."""

    exact: bool
    """Whether it is proved to equal the original energy. If not, only bounds carry over."""
    infeasible_from: float
    rounding: float

    def decode_bound(self, lower_bound: float) -> float:
        """What a lower bound on `graph` proves of the original: inf if that is infeasible."""
        bound = lower_bound - self.rounding
        return math.inf if bound >= self.infeasible_from else bound


@dataclass(eq=False)
class Batch:
    """Factors of a graph that share a potential."""

    potential_id: int
    first_factor: int
    scopes: Labels
    """A row for each factor."""
    weights: NDArray[np.floating[Any]]


@dataclass(eq=False)
class Model:
    """What a model file holds."""

    graph: FactorGraph
    upper_bound: float
    """Of a .wcsp file: a total of this or more is forbidden too, which no graph can hold."""
    names: list[tuple[str, list[str]]]
    """Of a .bif file: the name of each variable, and of its labels."""
