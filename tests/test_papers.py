"""The reproduction of the papers: its measures, its sweeps, and its experiments at a tiny scale."""

import json

import numpy as np
import pytest
import skimage
import torch
from click.testing import CliRunner

from benchmarks.papers import atoms, recovery
from benchmarks.papers.__main__ import EXPERIMENTS, main
from benchmarks.papers.damage import deblurring, inpainting
from benchmarks.papers.spectra import discrepancy
from benchmarks.papers.study import Study, oracle, read_scale
from nullsight_solvers import simulate

TINY = {"side": 24, "n": 8, "samples": 60, "steps": 2, "codings": 1, "dip_steps": 2, "dip_width": 4, "width": 4}
TINY |= {"atoms": 3, "atom_side": 4, "layers": 3, "tests": 1, "operators": 2, "m": 6, "noise": 0.02, "seed": 0}
TINY |= {"level": 0.5, "kept": 0.6, "missing": 0.5, "sparsity": 0.2, "weight": 0.2}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    data, scene = tmp_path_factory.mktemp("data"), skimage.data.camera()[::4, ::4]
    skimage.io.imsave(data / "flowers.png", skimage.data.astronaut()[::16, ::16])
    crops = skimage.util.view_as_windows(scene, 28, 14).reshape(-1, 28, 28)
    np.savez(data / "mnist.npz", x_train=crops, x_test=crops[-2:])
    for name in ("photos160.npz", "brain256.npz"):
        np.savez(data / name, train=crops[20:28], test=crops[28:30])
    reduced = read_scale("reduced")
    scale = {name: {key: TINY.get(key, value) for key, value in sweep.items()} for name, sweep in reduced.items()}
    return Study(data, tmp_path_factory.mktemp("figures"), scale, torch.device("cpu"))


# Those left out differ from another only in their settings.
@pytest.mark.parametrize("name", sorted(EXPERIMENTS.keys() - set("4BCDE")))
def test_an_experiment_draws_its_figure_and_writes_finite_numbers(study, name):
    EXPERIMENTS[name](study).save(study.output / name)
    rows = json.loads((study.output / f"{name}.json").read_text())["rows"]
    numbers = [value for row in rows for value in row.values() if isinstance(value, float)]
    assert len(numbers) > len(rows) and np.isfinite(numbers).all()
    assert skimage.io.imread(study.output / f"{name}.png")[..., :3].std() > 10


def test_one_matrix_teaches_nothing_of_its_kernel_and_several_do(study):
    settings = {"n": 16, "samples": 1000, "sparsity": 0.1, "m": 10, "weight": 0.4, "steps": 250, "seed": 0}
    one, many = (recovery.through_matrices(study, operators=count, **settings) for count in (1, 8))
    assert one["kernel_energy"] < 0.01
    assert one["ceiling"] < 0.85 < many["score"]


@pytest.mark.parametrize("damage", [inpainting(20, 0.5, 0), deblurring(20, 0.3, 0), deblurring(20, 0.3, 0, "periodic")])
def test_a_damage_is_the_operator_that_its_spec_describes(damage):
    truth = np.random.default_rng(0).random((20, 20))
    np.testing.assert_allclose(damage.measure(truth), simulate(truth, damage.spec)[0], atol=1e-5)


def test_a_fine_error_counts_in_the_kernel_of_a_blur_and_not_in_its_range():
    truth = np.random.default_rng(0).uniform(0.2, 0.8, (32, 32))
    ripple = 0.1 * np.cos(np.pi * 28 * (np.arange(32) + 0.5) / 32)
    scores = deblurring(32, 0.3, 0).scores(truth + ripple, truth)
    assert scores["range"] > 100 and scores["kernel"] < 10


def test_discrepancy_is_zero_for_one_frequency_and_follows_its_formula_for_two():
    slow, fast = (np.tile(np.cos(2 * np.pi * cycles * np.arange(12) / 12), (12, 1)) for cycles in (1, 3))
    np.testing.assert_allclose(discrepancy(np.stack([slow, slow + fast])), [0, np.log(4 / 2) / 2], atol=1e-9)


def test_the_digit_score_ignores_shift_sign_and_scale():
    digits = np.random.default_rng(0).normal(size=(3, 8, 8))
    assert atoms.digit_score(np.pad(-2 * digits, ((0, 0), (2, 0), (1, 1))), digits) == pytest.approx(1)
    assert atoms.digit_score(digits[:1], digits) < 0.7


def test_a_sweep_computes_each_point_once_and_the_oracle_keeps_the_best(tmp_path):
    calls = []

    def measure(study, size, weight):
        calls.append((size, weight))
        return {"score": -abs(size - weight)}

    study = Study(tmp_path, tmp_path, {"toy": {"size": [1, 2], "weight": [1, 2, 3]}}, torch.device("cpu"))
    study.sweep("toy", measure, size=2)
    best = oracle(study.sweep("toy", measure), "score", "size")
    assert len(calls) == len(set(calls)) == 6
    assert [(row["size"], row["weight"]) for row in best] == [(1, 1), (2, 2)]


def test_both_scales_set_the_same_arguments():
    reduced, paper = ({name: set(sweep) for name, sweep in read_scale(scale).items()} for scale in ("reduced", "paper"))
    assert reduced == paper


def test_the_command_takes_changes_to_the_scale(study, tmp_path):
    changes = [f"--set=atoms.{change}" for change in ("side=16", "atoms=2", "atom_side=4", "codings=[1, 2]")]
    result = CliRunner().invoke(main, ["g", "--data", str(study.data), "--output", str(tmp_path), *changes])
    assert result.exit_code == 0, result.output
    assert [row["codings"] for row in json.loads((tmp_path / "figure-G.json").read_text())["rows"]] == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("extra", "message"),
    [([], "no flowers.png"), (["--set=atoms.size=3"], "no 'size' under [atoms]"), (["--set=atoms.side=x"], "number")],
)
def test_the_command_names_what_is_wrong(tmp_path, extra, message):
    result = CliRunner().invoke(main, ["g", "--data", str(tmp_path), "--output", str(tmp_path), *extra])
    assert result.exit_code == 1 and message in result.output
