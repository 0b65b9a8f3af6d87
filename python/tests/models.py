"""Small models, and the truth about them by enumeration."""

import itertools

import numpy as np

import quadrille as qd


def random_graph(seed, dtype=np.float64, most_labels=3, widest=3):
    """Five variables, with infinities, ties, mixed label counts and unsorted scopes."""
    dice = np.random.default_rng(seed)
    graph = qd.FactorGraph(dtype=dtype)
    counts = dice.integers(2, most_labels + 1, 5)
    for count in counts:
        graph.add_variable(count)
    graph.set_unaries(dice.integers(0, 4, counts.sum()))
    for _ in range(5):
        scope = dice.permutation(5)[: dice.integers(2, widest + 1)]
        costs = dice.integers(-1, 4, counts[scope]).astype(float)
        costs.flat[dice.integers(1, costs.size)] = np.inf
        graph.add_factor(graph.add_potential(qd.Table(costs)), scope, weight=dice.integers(1, 3))
    return graph


def energies(graph):
    """The energy of every labelling, with an axis for each variable."""
    shape = [graph.label_count(v) for v in range(graph.variable_count)]
    return np.reshape([graph.energy(labels) for labels in itertools.product(*map(range, shape))], shape)


def probabilities(graph):
    weights = np.exp(-energies(graph))
    return weights / weights.sum()


def marginal(joint, variables):
    return np.einsum(joint, range(joint.ndim), variables)


def potts_image(side=24, labels=4, seed=0, dtype=np.float64):
    grid = qd.Grid(side, side)
    graph = qd.FactorGraph(grid.size, labels, dtype=dtype)
    graph.set_unaries(np.random.default_rng(seed).random((side, side, labels)))
    potts = graph.add_potential(qd.Potts(labels))
    graph.add_factors(potts, grid.pairs((0, 1)), weight=0.4)
    graph.add_factors(potts, grid.pairs((1, 0)), weight=0.4)
    return graph
