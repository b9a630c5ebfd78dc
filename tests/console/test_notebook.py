import base64
import re

from jupyter_client.manager import start_new_kernel

from nullsight.notebook import result_html
from nullsight_core.schemas.report import Finding

CELL = """
import numpy as np
from nullsight import Client
clean = np.outer(np.hanning(24), np.hanning(24))
Client().reconstruct(np.random.default_rng(0).normal(clean, 0.05), reference=clean, method="tv", effort="fast")
"""


def test_a_real_kernel_shows_a_bar_and_then_the_figure_with_its_scores(client, monkeypatch, tmp_path):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("JUPYTER_PLATFORM_DIRS", "1")
    manager, kernel = start_new_kernel()
    messages = []
    try:
        assert kernel.execute_interactive(CELL, output_hook=messages.append)["content"]["status"] == "ok"
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    shown = {m["msg_type"]: m["content"]["data"]["text/html"] for m in messages if "data" in m["content"]}
    assert "<progress" in shown["display_data"]
    assert "100% · succeeded" in shown["update_display_data"]
    assert f"{next(client.jobs()).result().report.psnr.full:.2f} dB" in shown["execute_result"]
    assert base64.b64decode(re.search(r'base64,([^"]+)', shown["execute_result"])[1]).startswith(b"\x89PNG")


def test_a_result_keeps_its_scores_without_its_job_and_its_findings_stay_text(client, photo, capsys):
    result = client.reconstruct(photo.blurred, method="tv", effort="fast")
    assert capsys.readouterr() == ("", "")  # no bar outside a notebook
    client.job(result.job_id).delete()
    assert "<img" not in result._repr_html_()
    assert "signal measured" in result._repr_html_()
    hostile = result.report.model_copy(update={"findings": [Finding(code="x", message="<script>")]})
    assert "&lt;script&gt;" in result_html(hostile, None)
