"""Copies, pickles, objects that were never initialised, and the ends and forks of a process."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from models import energies, potts_image, random_graph

import quadrille as qd

GRID = qd.Grid(2, 3, first=1)
CLASSES = [item for item in vars(qd).values() if isinstance(item, type) and item.__module__ == "quadrille._core"]


def pickled(item):
    return pickle.loads(pickle.dumps(item))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_graph_and_its_results_can_be_pickled(dtype):
    graph = random_graph(0, dtype)
    graph.add_unary(0, 1, 0.1)
    twin = pickled(graph)
    assert (twin.dtype, twin.batch_count) == (dtype, graph.batch_count)
    assert np.array_equal(energies(twin), energies(graph))
    assert pickled(qd.minimize(graph)).energy == energies(graph).min()


def test_grids_and_priors_can_be_pickled():
    assert {pickled(GRID), GRID, qd.Grid(2, 3), None} == {GRID, qd.Grid(2, 3), None}
    prior = qd.read_prior(Path(__file__).parents[2] / "tests" / "data" / "version-1.prior")
    assert pickle.dumps(pickled(prior)) == pickle.dumps(prior)


def test_what_never_changes_is_its_own_copy():
    for item in GRID, GRID.pairs((0, 1)), qd.Potts(2), qd.Candidates([1]):
        assert copy.copy(item) is copy.deepcopy(item) is item
        assert "0x" not in repr(item)
    for item in qd.MaxFlow(), qd.Trws(potts_image(2)):
        for duplicate in copy.copy, copy.deepcopy, pickle.dumps:
            with pytest.raises(TypeError):
                duplicate(item)


@pytest.mark.filterwarnings("ignore:nanobind")
@pytest.mark.parametrize("kind", CLASSES)
def test_an_object_that_was_never_initialised_is_refused(kind):
    blank = kind.__new__(kind)
    for name in vars(kind):
        if not name.startswith("_"):
            with pytest.raises(TypeError):
                getattr(blank, name)()
    for use in qd.minimize, qd.FactorGraph().add_potential:
        with pytest.raises(TypeError):
            use(blank)


def run_script(code):
    start = "import os, threading, time\nimport quadrille as qd\nfrom models import potts_image\n"
    path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    return subprocess.run([sys.executable, "-c", start + code], env={**os.environ, "PYTHONPATH": path}, timeout=120)


@pytest.mark.parametrize("wait", ["None", "time.sleep(0.001)"])
def test_the_interpreter_may_end_while_a_daemon_thread_solves(wait):
    code = f"""
started = threading.Event()
options = dict(max_iterations=2**30, threads=1, progress=lambda _: started.set() or {wait})
threading.Thread(target=qd.gibbs_sampling, args=[potts_image(2)], kwargs=options, daemon=True).start()
started.wait()

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

qd.slow_exit = SlowExit()
"""
    assert run_script(code).returncode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork")
def test_a_forked_child_can_use_threads():
    code = """
import signal
graph = potts_image()
solve = lambda: qd.gibbs_sampling(graph, max_iterations=2, threads=2)
solve()
if os.fork() == 0:
    signal.alarm(60)
    solve()
else:
    solve()
    assert os.wait()[1] == 0
"""
    assert run_script(code).returncode == 0
