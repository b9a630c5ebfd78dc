"""The benchmark's cases, bookkeeping and command. Only scikit-image's peer is installed for tests."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.cases import TASKS, folder_scenes, generate, read_cases, sample_scenes
from benchmarks.table import markdown
from benchmarks.timing import Attempt, Entrant, measure
from nullsight_core.formats import write
from nullsight_core.problem import build_problem
from nullsight_core.schemas import InputError

SCENES = sample_scenes([], 48)


def case(task, seed=0):
    return next(generate({"camera": SCENES["camera"]}, [task], seed))


def test_every_case_is_a_valid_problem_with_the_truth_on_its_grid():
    cases = list(generate(SCENES, [], 0))
    assert len(cases) == 4 * len(TASKS)
    for each in cases:
        assert build_problem(each.measurement, each.spec).geometry.signal.shape == each.truth.shape


def test_a_case_depends_on_the_seed_and_not_on_its_company():
    among = next(each for each in generate(SCENES, [], 0) if (each.task, each.image) == ("denoise", "camera"))
    np.testing.assert_array_equal(among.measurement, case("denoise").measurement)
    assert (case("denoise", 1).measurement != among.measurement).any()


@pytest.mark.parametrize("task", ["blur-gauss", "blur-motion"])
def test_a_blurred_case_is_the_scene_convolved_plus_its_noise(task):
    blurred = case(task)
    expected = ndimage.convolve(SCENES["camera"], blurred.spec.kernel)[8:-8, 8:-8]
    assert np.std(blurred.measurement - expected) == pytest.approx(0.01, rel=0.1)


def test_psnr_takes_the_magnitude_and_clips():
    mri = case("mri4")
    assert mri.spec.mask.mean() == 0.25
    assert mri.psnr(np.full((48, 48), 5j)) == pytest.approx(-10 * np.log10(np.mean((1 - mri.truth) ** 2)))


def test_the_winner_and_the_whole_search_are_timed_apart():
    attempts = [
        Attempt(20, 1, 1, {}),
        Attempt(25, 2, 2, {"at": 2}, True),
        Attempt(24, 3, 3, {}, True),
        Attempt(21, 4, 4, {}),
    ]
    row = measure(Entrant("peer", lambda case: iter(attempts)), case("denoise"))
    assert (row["psnr"], row["cpu_seconds"], row["search_cpu_seconds"], row["setting"]) == (
        25,
        2,
        7,
        {"at": 2},
    )


def test_margins_compare_only_the_images_that_both_ran():
    def row(name, image, psnr, seconds):
        times = {"cpu_seconds": seconds, "wall_seconds": seconds, "search_cpu_seconds": seconds}
        return {"task": "t", "name": name, "peer": name != "tv", "image": image, "psnr": psnr, **times}

    table = markdown([row("tv", "a", 30, 1), row("tv", "b", 40, 3), row("other", "a", 29, 8)])
    assert "| t | tv | 2 | 35.00 | 2.00 |" in table
    assert "| t | tv | other | 1 | +1.00 | 8.00× |" in table


def test_folders_of_images_and_of_cases(tmp_path):
    write(tmp_path / "grey.png", np.full((40, 50, 3), 51, np.uint8), "YXC", "png")
    np.testing.assert_allclose(folder_scenes(tmp_path, [])["grey"], np.full((40, 50), 0.2))
    folder = tmp_path / "holes" / "eye"
    folder.mkdir(parents=True)
    for name in ("measurement", "truth", "mask"):
        np.save(folder / name, np.eye(8))
    (folder / "operator.json").write_text('{"kind": "mask", "mask": "mask.npy"}')
    (found,) = read_cases(tmp_path, [], ["holes"])
    assert (found.task, found.image, found.spec.mask.sum()) == ("holes", "eye", 8)
    with pytest.raises(InputError, match="choose from eye"):
        list(read_cases(tmp_path, ["ear"], []))


def test_the_command_runs_us_beside_a_peer(tmp_path):
    options = [
        "--methods",
        "tv:fast",
        "--names",
        "camera",
        "--tasks",
        "inpaint-20db,blur-gauss",
        "--size",
        "48",
    ]
    command = [sys.executable, "-m", "benchmarks", *options, "--output", tmp_path / "rows.jsonl"]
    table = subprocess.check_output(command, cwd=Path(__file__).parents[1], encoding="utf-8")
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert [row["name"] for row in rows] == ["tv:fast", "skimage"] * 2
    assert all(row["psnr"] > 18 and row["threads"] == 1 for row in rows)
    assert "| blur-gauss | tv:fast | skimage | 1 |" in table


def test_the_wide_benchmark_gets_one_image_by_every_route(tmp_path):
    options = ["--methods=tv", "--operators=mask", "--sizes=32x32,48x48", "--routes=library,command,rest,sdk"]
    command = [sys.executable, "-m", "benchmarks.wide", *options, "--output", tmp_path / "rows"]
    table = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True).stdout
    rows = [json.loads(line) for line in (tmp_path / "rows").read_text().splitlines()]
    assert len(rows) == 8
    assert len({(row["size"], row["psnr"]) for row in rows}) == 2
    assert min(row["psnr"] for row in rows) > 26
    assert "| mask | tv | 32x32 | 48x48 |" in table
