"""The further queries against enumeration, learned weights, and dense CRFs."""

import numpy as np
import pytest
from models import marginal, potts_image, probabilities, random_graph

import quadrille as qd


@pytest.mark.parametrize("seed", range(3))
def test_queries_are_those_of_enumeration(seed):
    graph = random_graph(seed)
    graph.add_factor(graph.add_potential(qd.Table(np.ones((graph.label_count(4), graph.label_count(1))))), (4, 1))
    joint = probabilities(graph)
    pair = marginal(joint, [3, 0])
    assert qd.joint_marginals(graph, [(3, 0)]).joints[0] == pytest.approx(pair)
    assert pair[tuple(qd.marginal_map(graph, [3, 0]).labels)] == pytest.approx(pair.max())
    factors = qd.factor_marginals(graph)
    assert factors.factors[5] == pytest.approx(marginal(joint, [4, 1]))
    assert factors.expected_costs[5] == pytest.approx(1)
    likeliest = int(marginal(joint, [2]).argmax())
    drawn = qd.exact_samples(graph, 50, evidence={2: likeliest}).labellings
    assert drawn.shape == (50, 5)
    assert all(row[2] == likeliest and joint[tuple(row)] > 0 for row in drawn)
    for query in [0, 0], [5], [2]:
        with pytest.raises(qd.InvalidInput):
            qd.marginal_map(graph, query, evidence={2: 0})


def test_weights_are_learned_from_samples():
    graph = potts_image(4, 2)
    feature = np.random.default_rng(0).normal(size=(4, 4, 2))
    energy = qd.WeightedEnergy(graph, [qd.EnergyTerm(batches=[0, 1]), qd.EnergyTerm(unaries=feature)])
    examples = [(energy, labels) for labels in qd.exact_samples(energy.at([2, 1]), 1000).labellings]
    assert qd.learn_weights(examples).weights == pytest.approx([2, 1], rel=0.1)
    for bad in [], [(energy, [0])]:
        with pytest.raises(qd.InvalidInput):
            qd.learn_weights(bad, loss="margin")
    with pytest.raises(qd.InvalidInput):
        qd.WeightedEnergy(graph, [qd.EnergyTerm(unaries=np.zeros((2, 16)))])


def test_a_kernel_takes_features_of_any_layout_and_refuses_bad_ones():
    grid, graph = qd.Grid(8, 8), potts_image(8, 3)
    image = np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8)
    features = np.dstack([*np.mgrid[:8, :8][::-1], image])

    def solve(kernel):
        return qd.mean_field(graph, kernels=[kernel], max_iterations=5, marginals=True).marginals

    expected = solve(qd.GaussianKernel.bilateral(grid, np.asfortranarray(image), 3, 50, weight=2))
    same = qd.GaussianKernel(features, [3, 3, 50, 50, 50], weight=2).with_compatibility(1 - np.eye(3))
    assert solve(same) == pytest.approx(expected, abs=1e-4)
    assert solve(qd.GaussianKernel(grid, features, [3, 3, 50, 50, 50], 2)) == pytest.approx(expected, abs=1e-4)
    assert solve(qd.GaussianKernel.spatial(grid, 3)) != pytest.approx(expected, abs=1e-2)
    for make in (
        lambda: qd.GaussianKernel.bilateral(grid, np.moveaxis(image, 2, 0), 3, 50),
        lambda: qd.GaussianKernel.spatial(grid, 0),
        lambda: qd.GaussianKernel.spatial(qd.Grid(9, 9), 1),
        lambda: qd.GaussianKernel(np.full((64, 1), np.nan), 1),
        lambda: qd.GaussianKernel(features, []),
        lambda: same.with_compatibility(np.eye(2)),
    ):
        with pytest.raises(qd.InvalidInput):
            solve(make())
