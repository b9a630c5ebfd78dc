"""Bad input exits 2 with one line, before any work, and touches no file."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reconstruct gone.tif", "gone.tif: No such file"),
        ("reconstruct mask.json", "not a NumPy, TIFF or PNG"),
        ("reconstruct holes.npy --operator gone.json", "gone.json: No such file"),
        ("reconstruct holes.npy --operator mask.npy", "operator: is not valid JSON"),
        ("reconstruct holes.npy --operator powershell.json", "save it as UTF-8"),
        ("reconstruct holes.npy --operator ansi.json", "save it as UTF-8"),
        ("analyze powershell.json", "save it as UTF-8"),
        ("reconstruct holes.npy --operator typo.json", "sigmaa: unknown field"),
        ("reconstruct holes.npy --method magic", "'tv'"),
        ("reconstruct holes.npy --method tv --set weight", "KEY=VALUE"),
        ("reconstruct holes.npy --method tv --set weight=heavy", "options.weight"),
        ("reconstruct holes.npy --seed one", "--seed"),
        ("reconstruct holes.npy --colour", "--colour"),
        ("reconstruct holes.npy --reference stack.npy", "reference"),
        ("reconstruct stack.npy", "ambiguous"),
        ("reconstruct stack.npy --axes ZYX -o out.png", "use TIFF"),
        ("reconstruct holes.npy -o out.jpg", "unknown file type"),
        ("reconstruct holes.npy -o out.npz:key", "whole file"),
        ("reconstruct holes.npy -o gone/out.npy", "does not exist"),
        ("reconstruct holes.npy --report .", "not a regular file"),
        ("reconstruct holes.npy --figure figure.pdf", "PNG"),
        ("reconstruct holes.npy --atoms atoms.png", "use TIFF"),
        ("reconstruct holes.npy -o out.png --figure out.png", "two outputs"),
        ("reconstruct holes.npy -o ./holes.npy", "is an input"),
        ("reconstruct holes.npy -o link.npy", "is an input"),
        ("reconstruct both.npz:a -o both.npz", "is an input"),
        ("reconstruct holes.npy --reference clean.npy -o clean.npy", "is an input"),
        ("reconstruct holes.npy --operator mask.json -o mask.npy", "is an input"),
        ("reconstruct holes.npy --operator mask.json --report mask.json", "is an input"),
        ("simulate clean.npy --operator mask.json -o clean.npy", "is an input"),
        ("simulate clean.npy --operator mask.json --noise -1 -o out.npy", "--noise"),
        ("simulate clean.npy --operator mask.json --noise nan -o out.npy", "noise"),
        ("simulate clean.npy --operator mri.json -o out.png", "complex"),
        ("simulate clean.npy -o out.npy", "--operator"),
    ],
)
def test_bad_input(refusal, line, cause):
    np.save("stack.npy", np.ones((4, 10, 11)))
    np.savez("both.npz", a=np.eye(8), b=np.eye(8))
    Path("link.npy").symlink_to("holes.npy")
    Path("typo.json").write_text('{"kind": "blur", "sigmaa": 1}')
    Path("powershell.json").write_text('{"kind": "identity"}\r\n', "utf-16")
    Path("ansi.json").write_text('{"kind": "blur", "kernel": "5 µm.npy"}', "cp1252")
    Path("mri.json").write_text('{"kind": "mri"}')
    assert cause in refusal(line)


def test_a_missing_extra_gives_the_install_command(nullsight):
    code = "import sys; sys.modules['torch'] = None; from nullsight.cli import main; main()"
    run = subprocess.run([sys.executable, "-c", code, "reconstruct", "holes.npy"], capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert 'pip install "nullsight[server] @ file://' in run.stderr
