"""Every solver against enumeration, and what happens around a solver at work."""

import gc
import signal
import threading

import numpy as np
import pytest
from models import energies, marginal, potts_image, probabilities, random_graph

import quadrille as qd

GRAPHS = [random_graph(seed, dtype) for seed in range(4) for dtype in (np.float32, np.float64)]


@pytest.mark.parametrize(
    "solve",
    [
        qd.minimize,
        qd.exact_minimum,
        qd.mini_bucket_minimum,
        qd.belief_propagation,
        qd.trws,
        lambda graph: qd.trws(graph, precision="narrow"),
        qd.expansion,
        qd.local_search,
        lambda graph: qd.anneal(graph, max_iterations=1),
        lambda graph: qd.fuse(graph, [0] * 5, [1] * 5),
    ],
)
def test_no_solver_for_minima_claims_anything_false(solve):
    for graph in GRAPHS:
        found, least = solve(graph), energies(graph).min()
        assert found.lower_bound <= least + 1e-9
        assert found.energy == graph.energy(found.labels)
        assert found.energy == least or found.status == "approximate"


@pytest.mark.parametrize(
    ("solve", "tolerance"),
    [
        (qd.marginals, 1e-9),
        (lambda graph: qd.low_rank_elimination(graph, marginals=True), 1e-9),
        (lambda graph: qd.exact_partition(graph, marginals=True, order="min-degree"), 1e-9),
        (lambda graph: qd.exact_partition(graph, marginals=True, order=range(5), simplify=False), 1e-9),
        (lambda graph: qd.fourier_elimination(graph, marginals=True, basis="uniform", keep="lowest-degree"), 1e-9),
        (lambda graph: qd.annealed_importance_sampling(graph, marginals=True, chains=512, max_iterations=200), 0.2),
    ],
)
def test_sums_and_marginals_are_those_of_enumeration(solve, tolerance):
    for graph in GRAPHS:
        found = solve(graph)
        assert found.log_z == pytest.approx(np.log(np.exp(-energies(graph)).sum()), abs=tolerance)
        for v, row in enumerate(found.marginals):
            assert row == pytest.approx(marginal(probabilities(graph), [v]), abs=tolerance)
        assert len(found.marginals) == 5


@pytest.mark.parametrize(
    "solve", [qd.log_partition, qd.mini_bucket, qd.weighted_mini_bucket, qd.sum_product, qd.mean_field]
)
def test_bounds_on_sums_hold(solve):
    for graph in GRAPHS:
        found = solve(graph)
        assert found.log_z_lower - 1e-9 <= np.log(np.exp(-energies(graph)).sum()) <= found.log_z_upper + 1e-9
        assert found.log10_z == pytest.approx(found.log_z / np.log(10))


def test_lists_of_labellings():
    graph = GRAPHS[0]
    best = qd.best_labellings(graph, 4)
    assert best.energies.tolist() == sorted(energies(graph).flat)[:4] == [graph.energy(row) for row in best.labellings]
    drawn = qd.gibbs_sampling(graph, chains=16, max_iterations=10)
    assert drawn.energies.tolist() == [graph.energy(row) for row in drawn.labellings]
    assert sorted(qd.elimination_order(graph).variables) == list(range(5))


def test_transformations_keep_the_minimum():
    for seed in range(4):
        graph = random_graph(seed, most_labels=2)
        least = energies(graph).min()
        for other in qd.to_multilabel(graph), qd.to_qpbf(graph, "type1"), qd.Simplified(graph, "minimum"):
            assert graph.energy(other.decode(qd.minimize(other.graph).labels)) == least
        bits = qd.to_qpbf(graph)
        assert bits.decode_bound(qd.qpbo(bits.graph, probe=True).lower_bound) <= least
        smaller = qd.Simplified(graph, "marginals")
        rows = smaller.decode_marginals(qd.marginals(smaller.graph).marginals)
        assert rows[0] == pytest.approx(marginal(probabilities(graph), [0]))


@pytest.mark.parametrize("kind", [qd.BeliefPropagation, qd.Trws, qd.Expansion, qd.Qpbo])
def test_a_solver_with_a_state_follows_its_graph_and_keeps_it_alive(kind):
    graph = potts_image(6, 2)
    solver = kind(graph)
    for costs in [0, 50], [50, 0]:
        graph.set_unaries(np.tile(costs, (36, 1)))
        assert set(solver.run().labels) == {costs.index(0)}
    del graph
    gc.collect()
    assert solver.run().energy == 0


def test_a_solver_survives_a_graph_that_has_grown():
    graph = potts_image(6, 2)
    messages, moves = qd.Trws(graph), qd.Expansion(graph)
    messages.run(), moves.run()
    graph.add_factor(graph.add_potential(qd.Table(np.eye(2))), (graph.add_variable(2), 0))
    with pytest.raises(qd.InvalidInput, match="gained"):
        messages.run()
    assert len(moves.run().labels) == 37


def test_the_bound_of_each_label_holds():
    graph = potts_image(2, 3)
    solver = qd.Trws(graph)
    solver.run()
    least = [np.moveaxis(energies(graph), v, 0).reshape(3, -1).min(axis=1) for v in range(4)]
    assert (solver.label_bounds() <= np.add(least, 1e-9)).all()
    graph.set_unary(0, 0, 9)
    with pytest.raises(qd.InvalidInput):
        solver.label_bounds()


def test_options_may_be_scalars_of_numpy():
    options = {"marginals": np.True_, "max_iterations": np.uint8(1), "damping": np.float16(0.5), "threads": np.array(1)}
    found = qd.sum_product(potts_image(3), time_limit=None, **options)
    assert (found.iterations, found.marginals.shape) == (1, (9, 4))


def test_a_callback_hears_progress_and_stops_only_by_false():
    heard = []
    assert qd.trws(potts_image(), max_iterations=3, tolerance=0, progress=heard.append).iterations == 3
    assert {(report.stage, report.iteration) for report in heard} >= {("trws", 1), ("trws", 3)}
    stopped = qd.trws(potts_image(), progress=lambda report: np.less(report.iteration, 2))
    assert (stopped.stop, stopped.iterations, len(stopped.labels)) == ("interrupted", 2, 576)


@pytest.mark.parametrize("solve", [qd.minimize, qd.trws, qd.belief_propagation, qd.sum_product, qd.gibbs_sampling])
def test_an_exception_in_a_callback_comes_out_of_the_call(solve):
    graph = potts_image(40)
    with pytest.raises(ZeroDivisionError):
        solve(graph, progress=lambda _: 1 / 0, threads=2)
    with pytest.raises(qd.InUse):
        solve(graph, progress=lambda _: graph.add_variables(10**6, 2))
    graph.add_constant(1)
    assert (graph.variable_count, graph.constant) == (1600, 1)


def test_a_solver_cannot_run_inside_itself():
    solver = qd.Trws(potts_image())
    with pytest.raises(qd.InUse):
        solver.run(progress=lambda _: solver.run())


def solve_until_stopped(graph, progress=None):
    return qd.gibbs_sampling(graph, max_iterations=2**30, threads=1, progress=progress)


def test_another_thread_runs_meanwhile_and_cannot_change_the_graph():
    graph, started, done, results = potts_image(), threading.Event(), threading.Event(), []

    def go_on(_):
        started.set()
        return not done.is_set()

    worker = threading.Thread(target=lambda: results.append(solve_until_stopped(graph, go_on)))
    worker.start()
    started.wait()
    try:
        with pytest.raises(qd.InUse):
            graph.set_unaries(np.zeros((576, 4)))
        assert qd.trws(graph).status != "unreliable"
    finally:
        done.set()
        worker.join()
    assert results[0].stop == "interrupted"


def test_ctrl_c_stops_a_solver():
    # The timer's thread can only send the signal if the solver has let go of the interpreter's lock.
    graph = potts_image()
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    try:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            solve_until_stopped(graph)
    finally:
        signal.signal(signal.SIGINT, inherited)
