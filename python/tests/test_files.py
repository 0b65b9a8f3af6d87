"""Model files and texture priors."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from models import energies, random_graph

import quadrille as qd

DATA = Path(__file__).parents[2] / "tests" / "data"


@pytest.mark.parametrize("name", ["m.qdm", "m.uai.gz", "m.LG", "m.suai.XZ", "é m.UAI"])
def test_a_model_reads_back(tmp_path, name):
    graph = random_graph(0)
    qd.write(tmp_path / name, graph)
    assert energies(qd.read(str(tmp_path / name))) == pytest.approx(energies(graph))
    assert qd.read(tmp_path / name, dtype=np.float32).dtype == np.float32
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "m.qubo"
    path.write_text("earlier")
    with pytest.raises(qd.Unsupported):
        qd.write(path, random_graph(0))
    assert path.read_text() == "earlier"


def test_bad_files_name_their_cause(tmp_path):
    for name, content, cause in (
        ("a.uai", b"MARKOV\n1\n2\n1\n1 0\n2\n1 \xff\n", "a.uai:7:"),
        ("b.uai.gz", gzip.compress(b"MARKOV 1 2 1 1 0 2 1 1")[:-9], "damaged"),
        ("c.uai.xz", b"MARKOV", "damaged"),
        ("d.txt", b"", "format"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(qd.InvalidInput, match=cause):
            qd.read(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        qd.read(tmp_path / "none.uai")
    with pytest.raises(FileNotFoundError, match=r"m\.qdm"):
        qd.write(tmp_path / "none" / "m.qdm", qd.FactorGraph())


def test_what_files_hold_beside_the_graph(tmp_path):
    path = tmp_path / "model"
    path.write_text("p 2 2 1 100  2 2  2 0 1 1 1  0 0 9\n")
    model = qd.read_model(path, format="wcsp")
    assert model.upper_bound == 100
    path.with_name("query").write_text("2 1 0\n")
    path.write_text("1 1 0\n")
    assert qd.read_evidence(path, model.graph) == [{1: 0}]
    assert qd.read_query(path.with_name("query"), model.graph).tolist() == [1, 0]
    path.write_text("0 1 0\n")
    with pytest.warns(UserWarning, match="model:1:"):
        assert qd.read_evidence(path, model.graph) == [{}]
    path.write_text("variable rain { type discrete [ 2 ] { no, yes }; } probability ( rain ) { table 0.8, 0.2; }\n")
    assert qd.read_model(path, format="bif").names == [("rain", ["no", "yes"])]


def test_the_files_of_earlier_releases_open():
    assert qd.read(DATA / "version-1.qdm").factor_count > 0
    assert qd.read_prior(DATA / "version-1.prior").levels >= 2


def test_a_learned_prior_restores_a_texture(tmp_path):
    clean = np.tile(np.arange(48) // 3 % 2, (48, 1))
    learned = qd.learn_texture(clean, noise=0.4, kind="envelope", patch=6, patterns=8)
    qd.write_prior(tmp_path / "stripes.prior", learned.prior)
    prior = qd.read_prior(tmp_path / "stripes.prior")
    noisy = qd.add_noise(clean, 2, 0.4)
    restored = qd.restore_texture(prior, noisy)
    assert (restored.image != clean).mean() < 0.03
    assert qd.texture_graph(prior, noisy).energy(restored.image) == pytest.approx(restored.energy)
    greys = qd.to_greys(clean) + np.random.default_rng(0).normal(0, 40, clean.shape)
    assert (qd.restore_texture(prior, qd.scan_costs(greys, 2, 0.2)).image != clean).mean() < 0.03
    assert np.array_equal(qd.to_levels(qd.to_greys(clean)), qd.scan_levels(qd.to_greys(clean)))
    for bad in noisy[0], noisy + 5, np.zeros((48, 48, 3)), np.zeros((48, 48, 0)), np.zeros((0, 0), int):
        with pytest.raises(qd.InvalidInput):
            qd.restore_texture(prior, bad)
