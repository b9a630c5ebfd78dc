"""`train`, `analyze` and `reconstruct --model`, in this process."""

import json
from pathlib import Path

import numpy as np
import pytest

from nullsight.cli import checkpoints
from nullsight_core.formats.models import decode_model

TRAIN = "train lab/set.json --set steps=4"


def write_collection(**changes):
    groups = [
        {"operator": "a.json", "measurements": "frames/[0-9].npy"} | changes,
        {"operator": {"kind": "mask", "mask": "run.npz:seen"}, "measurements": "run.npz:y", "axes": "NYX"},
    ]
    Path("lab/set.json").write_text(json.dumps({"groups": groups}))


@pytest.fixture(autouse=True)
def lab(nullsight):
    """A collection in a folder of its own, so that its paths do not lead from the current one."""
    random = np.random.default_rng(0)
    left = np.tile(np.arange(16) % 4 > 0, (16, 1))
    right = np.roll(left, 1, 1)
    Path("lab/frames").mkdir(parents=True)
    for index in range(4):
        np.save(f"lab/frames/{index}.npy", random.random((16, 16)) * left)
    np.save("lab/a.npy", left)
    np.savez("lab/run.npz", y=random.random((5, 16, 16)) * right, seen=right)
    Path("lab/a.json").write_text('{"kind": "mask", "mask": "a.npy"}')
    write_collection()


@pytest.fixture
def interrupted(nullsight, monkeypatch):
    """The checkpoint of a training that met Ctrl-C just after writing it."""
    write = checkpoints.write_model

    def write_and_stop(path, model):
        write(path, model)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "write_model", write_and_stop)
        assert nullsight(f"{TRAIN} --checkpoint-seconds 1e-9").exit_code == 1
    (checkpoint,) = Path().glob("*.checkpoint")
    return checkpoint


def test_a_trained_model_reconstructs(nullsight):
    run = nullsight(TRAIN)
    assert (run.exit_code, run.stdout.split()[-1]) == (0, "set-moi.safetensors")
    card = decode_model(Path("set-moi.safetensors").read_bytes()).card
    assert (card.steps, card.measurements, len(card.operators)) == (4, 9, 2)
    using = "--method moi --model set-moi.safetensors -o out.npy"
    assert nullsight(f"reconstruct lab/frames/0.npy --operator lab/a.json {using}").exit_code == 0
    assert np.load("out.npy").shape == (16, 16)
    refused = nullsight(f"reconstruct holes.npy --operator mask.json {using}")
    assert (refused.exit_code, "another operator" in refused.stderr) == (2, True)
    assert nullsight(f"reconstruct holes.npy --operator mask.json {using} --force").exit_code == 0
    assert np.load("out.npy").shape == np.load("holes.npy").shape


def test_the_same_command_resumes(nullsight, interrupted):
    steps = decode_model(interrupted.read_bytes()).card.steps
    assert f"Resuming at step {steps}," in nullsight(TRAIN).stderr
    assert decode_model(Path("set-moi.safetensors").read_bytes()).card.steps == 4
    assert not interrupted.exists()


def test_another_recipe_or_collection_does_not_resume(nullsight, interrupted):
    other_recipe = nullsight(f"{TRAIN} --seed 1 -o set-moi.safetensors")
    np.save("lab/frames/0.npy", 2 * np.load("lab/frames/0.npy"))
    other_data = nullsight(f"{TRAIN} -o set-moi.safetensors")
    assert [(run.exit_code, run.stderr) for run in (other_recipe, other_data)] == [(0, "")] * 2
    assert interrupted.exists()


def test_analyze_prints_json(nullsight):
    alone = json.loads(nullsight("analyze lab/a.json --shape 16,16").stdout)
    assert (alone["rank"], alone["symmetry"]) == (192, "shifts")
    together = json.loads(nullsight("analyze lab/set.json lab/a.json --dimension 10").stdout)
    assert (together["operators"], together["rank"], together["sufficient_m"]) == (2, 256, 138)


@pytest.mark.parametrize(
    ("line", "changes", "cause"),
    [
        ("train gone.json", {}, "gone.json: No such file"),
        ("train clean.npy", {}, "not valid JSON"),
        ("train mask.json", {}, "a collection has only groups"),
        (TRAIN, {"measurements": "frames/*.tif"}, "groups.0.measurements: no file matches lab/frames/*.tif"),
        (TRAIN, {"measurements": "run.npz:gone"}, "has no array 'gone'"),
        (TRAIN, {"references": "a.npy"}, "file for file"),
        (TRAIN, {"referense": "a.npy"}, "groups.0.referense: unknown field"),
        (TRAIN, {"operator": "scope"}, "needs --server"),
        (TRAIN, {"operator": "gone.json"}, "No such file"),
        (f"{TRAIN} --set loss=supervised", {}, "needs references"),
        (f"{TRAIN} --method tv", {}, "'moi'"),
        (f"{TRAIN} --name scope", {}, "--name"),
        (f"{TRAIN} -o lab/frames/2.npy", {}, "is an input"),
        (f"{TRAIN} -o lab/run.npz", {}, "is an input"),
        (f"{TRAIN} -o lab/a.npy", {}, "is an input"),
        ("analyze lab/a.json --shape 16x16", {}, "--shape"),
        ("analyze gone.json", {}, "No such file"),
        ("reconstruct holes.npy --method moi", {}, "needs a model"),
        ("reconstruct holes.npy --model scope", {}, "needs --server"),
        ("reconstruct holes.npy --model clean.npy", {}, "not a readable safetensors"),
        ("reconstruct holes.npy --model clean.npy -o clean.npy", {}, "is an input"),
    ],
)
def test_bad_input(refusal, line, changes, cause):
    write_collection(**changes)
    assert cause in refusal(line)
