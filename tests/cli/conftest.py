import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from skimage import data

from nullsight.cli import main


@pytest.fixture
def nullsight(tmp_path, monkeypatch):
    """Run a command line in a folder that holds clean.npy, holes.npy, mask.npy and mask.json."""
    monkeypatch.chdir(tmp_path)
    clean = data.camera()[100:228:4, 180:340:4]
    mask = np.random.default_rng(0).random(clean.shape) < 0.6
    for name, array in {"clean": clean, "mask": mask, "holes": clean * mask}.items():
        np.save(name, array)
    (tmp_path / "mask.json").write_text(json.dumps({"kind": "mask", "mask": "mask.npy"}))
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture
def refusal(nullsight):
    """The message of a command line that must exit 2 with one line, and touch no file."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(line):
        before, ended = contents(), nullsight(line)
        assert (ended.exit_code, ended.stdout, ended.stderr.count("\n")) == (2, "", 1)
        assert contents() == before
        return ended.stderr

    return run
