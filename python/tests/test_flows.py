"""Minimum cuts against enumeration."""

import itertools

import numpy as np
import pytest

import quadrille as qd


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_both_networks_find_the_least_cut(dtype):
    dice = np.random.default_rng(0)
    grid = qd.Grid(3, 3)
    sources, sinks = dice.integers(0, 9, (2, 3, 3))
    across = np.asfortranarray(dice.integers(0, 5, (3, 2)))

    def cut(side):
        leaving = side[:, :-1] & ~side[:, 1:]
        return sinks[side].sum() + sources[~side].sum() + across[leaving].sum() + 2 * (side[1:] != side[:-1]).sum()

    least = min(cut(np.reshape(side, (3, 3))) for side in itertools.product([False, True], repeat=9))
    on_grid = qd.GridFlow(grid, dtype=dtype)
    on_grid.set_terminals(sources, sinks)
    on_grid.set_edges((0, 1), across, 0)
    on_grid.set_edges((1, 0), 2)
    nodes = grid.image(np.arange(9))
    general = qd.MaxFlow(9, dtype=dtype)
    general.set_terminals(nodes, sources, sinks)
    general.add_edges(nodes[:, :-1], nodes[:, 1:], across)
    general.add_edges(nodes[:-1], nodes[1:], 2, 2)
    for network in on_grid, general:
        flow = network.solve()
        assert (flow.status, flow.value, cut(network.source_side().reshape(3, 3))) == ("exact", least, least)


def test_bad_capacities_change_nothing():
    network, on_grid = qd.MaxFlow(2), qd.GridFlow(qd.Grid(2, 3), dtype=np.float32)
    for call in (
        lambda: network.add_edges([0, 0], [1, 2], 1),
        lambda: network.add_edges([0, 0], [1, 1], [1, np.nan]),
        lambda: network.add_edges([0, 0], [1], 1),
        lambda: network.set_terminals([0, 1], [1, 2, 3], 0),
        lambda: network.add_edges(np.zeros((2, 3), int), np.ones((2, 3), int), np.ones((3, 2))),
        lambda: network.source_side(),
        lambda: network.residual(0),
        lambda: on_grid.set_terminals(np.ones((3, 2)), 0),
        lambda: on_grid.set_terminals(1e300, 0),
        lambda: on_grid.set_edges((0, 1), np.ones((2, 3))),
        lambda: on_grid.set_edges((1, 1), 1),
        lambda: on_grid.set_edges((1,), 1),
        lambda: qd.MaxFlow(dtype=complex),
    ):
        with pytest.raises(qd.InvalidInput):
            call()
    assert (network.edge_count, network.solve().value, on_grid.solve().value) == (0, 0, 0)
    with pytest.raises(TypeError):
        qd.MaxFlow(2, dtype=np.int32).add_edges(0, 1, 0.5)
    with pytest.raises(TypeError, match="mask"):
        network.set_terminals(np.array([True, False]), 1, 0)
