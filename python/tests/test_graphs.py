"""Graphs from arrays of every kind."""

import copy

import numpy as np
import pytest
from models import energies, potts_image

import quadrille as qd


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "i4", "u8", "f2", "f4", "f8", ">f8", ">u2"])
def test_unaries_of_any_type_order_and_stride(dtype):
    costs = np.random.default_rng(0).integers(0, 100, (3, 4, 5)).astype(dtype)
    strided = np.repeat(costs, 2, axis=1)[::-1, ::2][::-1]
    planes = np.moveaxis(np.ascontiguousarray(np.moveaxis(costs, 2, 0)), 0, 2)
    for given in costs, np.asfortranarray(costs), strided, planes, costs.reshape(12, 5), costs.ravel(), costs.tolist():
        graph = qd.FactorGraph(12, labels=5)
        graph.set_unaries(given)
        assert np.array_equal(graph.unaries(), costs.reshape(12, 5))


def test_a_graph_copies_what_it_is_given():
    for dtype in np.uint8, np.float64:
        costs = np.ones((2, 2), dtype)
        graph = qd.FactorGraph(2)
        graph.set_unaries(costs)
        twin = copy.copy(graph)
        costs[:] = 9
        twin.set_unary(0, 0, 5)
        del costs
        assert (graph.energy([0, 1]), twin.energy([0, 1])) == (2, 6)


def test_stencils_and_scopes_give_one_energy():
    dice = np.random.default_rng(1)
    grid = qd.Grid(3, 4)
    weights, labels = dice.random((3, 3)), dice.integers(0, 5, grid.shape)
    expected = (weights * np.minimum(abs(np.diff(labels)), 2)).sum()
    for scopes in grid.pairs((0, 1)), grid.pairs((0, 1)).scopes(), qd.Stencil(grid, [(0, 0), (0, 1)]):
        graph = qd.FactorGraph(grid.size, 5)
        graph.add_factors(graph.add_potential(qd.TruncatedLinear(5, 2)), scopes, np.asfortranarray(weights))
        assert graph.energy(labels) == pytest.approx(expected)
    graph.set_weight(0, 2 * weights)
    assert graph.energy(labels) == pytest.approx(2 * expected)


def test_a_grid_numbers_its_sites_in_c_order():
    grid = qd.Grid((2, 3, 4), first=5)
    assert (grid.size, grid.shape, grid(1, 2, 3)) == (24, (2, 3, 4), 28)
    assert grid.image(np.arange(40))[1, 2, 3] == 28
    assert grid.image(np.zeros((29, 7))).shape == (2, 3, 4, 7)
    assert grid.windows((1, 2, 2), step=2).scopes().tolist() == [[5, 6, 9, 10], [7, 8, 11, 12]]
    assert qd.Grid(4, 4).windows(2, 2, step=2).size == 4
    graph = qd.FactorGraph(29)
    graph.set_unaries(grid, 1, np.arange(24).reshape(grid.shape))
    assert graph.unary(28, 1) == 23


@pytest.mark.parametrize(
    ("potential", "cost"),
    [
        (qd.Table([2, 2], [0, 1, 2, 3]), 2),
        (qd.Table([[0, 1], [2, 3]]), 2),
        (qd.Potts(2), 1),
        (qd.TruncatedQuadratic(2, 0.5), 0.5),
        (qd.Patterns([2, 2], [[1, 0]], [7], default_cost=9), 7),
        (qd.Deviations([2, 2], [1], [[[0, 2], [4, 0]]]), 7),
        (qd.Mixture([2, 2], [0, 0], np.zeros((2, 4))), -np.log(2)),
        (qd.PnPotts(2, [0, 0], cap=5, slope=3), 3),
        (qd.LabelCost(2, 2, [1]), 1),
        (qd.FourierPotential(2, [(2, [0, 1]), (0.5, [0])]), -1.5),
    ],
)
def test_each_potential_has_its_cost(potential, cost):
    graph = qd.FactorGraph(2)
    graph.add_factor(graph.add_potential(potential), (1, 0), weight=2)
    assert potential([1, 0]) == pytest.approx(cost)
    assert graph.energy([0, 1]) == pytest.approx(2 * cost)


def test_candidates_compare_values():
    graph = qd.FactorGraph()
    graph.add_candidates([12, 250, 7, 7, 99], counts=[3, 2])
    graph.add_candidates([[99, 7]])
    graph.add_variable(qd.Candidates([7]))
    graph.add_factors(graph.add_potential(qd.Potts(300)), [(0, 1), (1, 2), (2, 3)])
    assert graph.values(qd.minimize(graph).labels).tolist() == [7, 7, 7, 7]
    flow = qd.FactorGraph(1, qd.Candidates.box((-1, -1), (1, 1)))
    assert flow.values([2]).tolist() == [[-1, 1]]


def test_variables_that_exist_take_candidates():
    graph = qd.FactorGraph(3, 2)
    graph.set_candidates(1, 2, qd.Candidates([5, 9]))
    assert (graph.candidates(0), graph.candidates(2).values.tolist()) == (None, [[5], [9]])
    assert graph.values([1, 1, 0]).tolist() == [1, 9, 5]


def test_the_factors_can_be_read_back():
    graph = potts_image(3, 2)
    table = np.arange(6).reshape(2, 3)
    graph.add_factor(graph.add_potential(qd.Table(table)), (4, graph.add_variable(3)), weight=2)
    labels = np.arange(10) % 2
    energy = sum(graph.unary(v, label) for v, label in enumerate(labels))
    for batch in map(graph.batch, range(graph.batch_count)):
        energy += batch.weights @ graph.tabulate(batch.potential_id)[tuple(labels[batch.scopes].T)]
    assert energy == pytest.approx(graph.energy(labels))
    assert (batch.first_factor, graph.max_label_count, qd.Table(table).shape) == (12, 3, (2, 3))
    assert qd.Grid(3, 3).image(qd.marginals(graph).marginals).shape == (3, 3, 2)


def test_a_graph_may_be_empty():
    graph = qd.FactorGraph(0, 3)
    graph.set_unaries(np.zeros((0, 3)))
    assert qd.minimize(graph).energy == graph.energy([]) == 0


def test_evidence_forbids_the_other_labels():
    graph = qd.FactorGraph(2, 3)
    graph.observe({1: 2})
    assert np.array_equal(np.isfinite(energies(graph)), [[0, 0, 1]] * 3)


GRID = qd.Grid(4, 4)
BAD_CALLS = {
    ValueError: [
        lambda g: g.set_unaries(np.zeros((3, 16))),
        lambda g: g.set_unaries(np.zeros((4, 3, 4), np.uint8)),
        lambda g: g.set_unaries(np.zeros(47)),
        lambda g: g.set_unaries(np.full((16, 3), np.nan)),
        lambda g: g.set_unaries(np.full((16, 3), -np.inf, np.float32)),
        lambda g: g.set_unaries(np.ma.masked_all((16, 3))),
        lambda g: g.set_unaries([[1, 2], [3]]),
        lambda g: g.set_unaries(GRID, 3, np.zeros((4, 4))),
        lambda g: g.set_unaries(GRID, 0, np.zeros((2, 8))),
        lambda g: g.set_unary(16, 0, 1),
        lambda g: g.unary(0, 3),
        lambda g: g.label_count(-1),
        lambda g: g.add_factor(1, (0, 1)),
        lambda g: g.add_factor(0, (0, 0)),
        lambda g: g.add_factors(-1, [(0, 1)]),
        lambda g: g.add_factors(0, [(0, 1), (1, 16)]),
        lambda g: g.add_factors(0, [(0, 1, 2), (3, 4, 5)]),
        lambda g: g.add_factors(0, [(0, 2**32 + 1)]),
        lambda g: g.add_factors(0, GRID.pairs((0, 1)), np.ones((3, 4))),
        lambda g: g.add_factors(0, GRID.pairs((0, 1)), np.ones((4, 4))),
        lambda g: g.add_factors(0, GRID.pairs((0, 1)), -1),
        lambda g: g.add_factors(0, qd.Grid(5, 5).pairs((0, 1))),
        lambda g: g.add_candidates([1, 2, 2], [1, 2]),
        lambda g: g.add_candidates([1, 2], [2, 0]),
        lambda g: g.add_candidates([1, 2], [-1, 3]),
        lambda g: g.add_candidates([[1, np.nan]]),
        lambda g: g.add_constant(np.nan),
        lambda g: g.set_weight(2, 1),
        lambda g: g.set_weight(-1, 1),
        lambda g: g.set_weights(0, np.ones((3, 4))),
        lambda g: g.set_unary(2**40, 0, 1),
        lambda g: g.set_candidates(0, 16, qd.Candidates([1, 2, 4])),
        lambda g: g.candidates(16),
        lambda g: g.batch(2),
        lambda g: g.tabulate(-1),
        lambda g: qd.Grid(np.ones((2, 2), int)),
        lambda g: qd.minimize(g, seed=-1),
        lambda g: g.observe({0: 0, 1: 3}),
        lambda g: g.energy(np.zeros(15, int)),
        lambda g: g.values(np.full(16, 3)),
        lambda g: qd.FactorGraph(-1),
        lambda g: qd.FactorGraph(1, dtype=int),
        lambda g: qd.Grid(),
        lambda g: qd.Grid(0, 4),
        lambda g: GRID(4, 0),
        lambda g: GRID.pairs((0, 0)),
        lambda g: GRID.image([1]),
        lambda g: qd.Potts(2)([0, 2]),
        lambda g: qd.Table([2, 3], np.zeros((3, 2))),
        lambda g: qd.Deviations([2, 2], [0], np.zeros((4, 1))),
        lambda g: qd.Patterns([2, 2], [[0, 2]], [0], 1),
        lambda g: qd.FourierPotential(2, [(1, [2])]),
        lambda g: qd.minimize(g, initial_labels=[0]),
        lambda g: qd.minimize(g, time_limit=np.nan),
        lambda g: qd.belief_propagation(g, precision="tiny"),
        lambda g: qd.exact_partition(g, order=[0, 0]),
        lambda g: qd.qpbo(g),
        lambda g: qd.fuse(g, [], []),
    ],
    TypeError: [
        lambda g: g.set_unaries("costs"),
        lambda g: g.set_unaries(None),
        lambda g: g.set_unaries(np.zeros((16, 3), complex)),
        lambda g: g.add_potential(None),
        lambda g: g.add_potential(print),
        lambda g: g.add_factors(0, [(0.5, 1)]),
        lambda g: g.add_factors(qd.Potts(3), GRID.pairs((0, 1))),
        lambda g: g.energy(np.zeros(16)),
        lambda g: qd.Grid(2.5, 4),
        lambda g: GRID.image(qd.trws(g)),
        lambda g: qd.Potts("3"),
        lambda g: g.set_unary(np.float32(1.5), 0, 1),
        lambda g: GRID.pairs(np.float32([0.5, 1])),
        lambda g: qd.LabelCost(2, 2, [True, False]),
        lambda g: qd.sum_product(g, marginals="no"),
        lambda g: qd.minimize(None),
        lambda g: qd.minimize(g, progress=1),
        lambda g: qd.minimize(g, patience=1),
    ],
    qd.LimitExceeded: [
        lambda g: g.add_variables(2**40, 2),
        lambda g: qd.Grid(2**20, 2**20),
        lambda g: qd.trws(g, memory_limit=10),
    ],
}


@pytest.mark.parametrize(("error", "call"), [(error, call) for error, calls in BAD_CALLS.items() for call in calls])
def test_bad_input_raises_and_leaves_the_graph_as_it_was(error, call):
    graph = potts_image(4, 3)
    labels = np.arange(16) % 3
    before = graph.energy(labels), graph.unaries().tolist(), graph.factor_count
    with pytest.raises(error):
        call(graph)
    assert (graph.energy(labels), graph.unaries().tolist(), graph.factor_count) == before
