import subprocess
from pathlib import Path

import numpy as np

from nullsight import Blur
from tests.service.servers import find_program

SCRIPT = Path(__file__).parents[2] / "clients" / "shell" / "reconstruct.sh"


def test_the_shell_example_saves_a_result_or_says_why_not(client, photo, tmp_path):
    find_program("curl")
    frame, out = tmp_path / 'a;type=b, "c" \\ $(id).npy', tmp_path / "out.v2.npy"
    np.save(frame, photo.blurred)
    client.add_operator(Blur(kernel=photo.psf), "@scope; $HOME")

    def run(operator):
        return subprocess.run(["sh", SCRIPT, frame, operator, out, "pseudoinverse"], capture_output=True, text=True)

    refused = run("misspelt")
    assert refused.returncode == 1
    assert "there is no operator 'misspelt'" in refused.stderr
    assert not out.exists()
    job = client.job(run("@scope; $HOME").stdout.strip())
    np.testing.assert_array_equal(np.load(out), job.result().image)
    assert "exists already" in run('{"kind": "identity"}').stderr
