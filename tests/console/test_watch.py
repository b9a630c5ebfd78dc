import json
import os
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from nullsight import Identity, Noise, RequestError
from nullsight.cli import main
from nullsight.watch import Folder, Journal, Watcher
from nullsight.watch.watcher import NO_ROOM_PAUSE

PICTURE = np.arange(48.0).reshape(6, 8)


@pytest.fixture
def inbox(tmp_path, client):
    client.add_operator(Identity(noise=Noise(sigma=0)), "as it is")
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def arguments(inbox, out):
    recipe = ["--operator", "as it is", "--method", "pseudoinverse", "--format", "npy"]
    return ["watch", str(inbox), "--out", str(out), "--once", "--settle", "0", *recipe]


def watch(inbox, out, *more):
    return CliRunner().invoke(main, [*arguments(inbox, out), *more], catch_exceptions=False)


def results(out):
    """The first value of each result, by its name."""
    return {path.relative_to(out).as_posix(): round(float(np.load(path).flat[0])) for path in out.rglob("*.npy")}


def count_jobs(client):
    return len(list(client.jobs()))


def test_each_file_is_done_once_and_nothing_is_overwritten(client, inbox, out):
    out.mkdir()
    np.save(out / "a-reconstructed.npy", PICTURE + 99)  # someone else's
    np.save(inbox / "a.npy", PICTURE + 1)
    np.savez(inbox / "a.npz", PICTURE + 2)
    np.save(inbox / "<b> =1+1\n.npy", PICTURE + 3)
    for ignored in (".hidden.npy", "c.npy.part"):
        (inbox / ignored).write_bytes(b"not yet")
    before, jobs = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in inbox.iterdir()}, count_jobs(client)
    first = watch(inbox, out)
    assert first.exit_code == 0
    assert "<b> =1+1\\n.npy" in first.output
    made = results(out)
    assert made.pop("a-reconstructed.npy") == 99
    assert made.pop("<b> =1+1\n-reconstructed.npy") == 3
    assert (sorted(made), sorted(made.values())) == (["a-reconstructed-2.npy", "a-reconstructed-3.npy"], [1, 2])
    assert json.loads((out / "a-reconstructed-2.json").read_text())["method"] == "pseudoinverse"
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in inbox.iterdir()}
    os.utime(inbox / "a.npy", (1, 1))
    assert watch(inbox, out).exit_code == 0
    assert count_jobs(client) == jobs + 3


def test_a_file_that_grows_replaces_its_result_and_a_name_used_again_does_not(inbox, out):
    (inbox / "trace.csv").write_text("1\n2\n3\n4\n")
    watch(inbox, out)
    (inbox / "trace.csv").write_text("1\n2\n3\n4\n5\n6\n")
    watch(inbox, out)
    assert np.load(out / "trace-reconstructed.npy").size == 6
    (inbox / "trace.csv").write_text("7\n8\n9\n8\n7\n8\n9\n")
    watch(inbox, out)
    assert results(out) == {"trace-reconstructed.npy": 1, "trace-reconstructed-2.npy": 7}


def test_a_bad_file_stops_no_other_and_is_done_once_it_is_whole(inbox, out):
    np.save(inbox / "good.npy", PICTURE)
    whole = (inbox / "good.npy").read_bytes()
    (inbox / "cut.npy").write_bytes(whole[:200])
    outcome = watch(inbox, out)
    assert outcome.exit_code == 1
    assert "failed    cut.npy: measurement:" in outcome.output
    assert list(results(out)) == ["good-reconstructed.npy"]
    (inbox / "cut.npy").write_bytes(whole)
    assert watch(inbox, out).exit_code == 0
    assert sorted(results(out)) == ["cut-reconstructed.npy", "good-reconstructed.npy"]


def test_subfolders_are_repeated_and_results_among_them_are_not_inputs(inbox):
    (inbox / "monday").mkdir()
    np.savez(inbox / "monday" / "a.NPZ.npz", dark=PICTURE, light=PICTURE + 5)
    (inbox / "notes.txt").write_text("lamp 2")
    for _ in range(2):
        assert watch(inbox, inbox / "done", "--recursive", "--pattern", "*.NP?", "--array", "light").exit_code == 0
    assert results(inbox / "done") == {"monday/a.NPZ-reconstructed.npy": 5}


def test_a_file_is_ready_only_once_it_has_been_still(inbox, monkeypatch):
    folder, path = Folder(inbox, (), False, settle=5, skip=inbox), inbox / "a.npy"
    for now, content, is_ready in [
        (0, b"1", False),
        (4, None, False),
        (6, b"12", False),
        (10, None, False),
        (11, None, True),
    ]:
        if content:
            path.write_bytes(content)
        with monkeypatch.context() as patch:
            patch.setattr("time.monotonic", lambda now=now: now)
            assert (path in folder.settled()) == is_ready


def test_a_lost_reply_makes_no_second_job_and_a_lost_job_is_made_again(client, inbox, out):
    np.save(inbox / "a.npy", PICTURE + 4)
    made = []

    def submit(path, key):
        made.append(client.submit(path, "as it is", method="pseudoinverse", idempotency_key=key))
        if len(made) == 1:
            raise RequestError("the reply was lost")
        return made[-1]

    folder = Folder(inbox, (), False, 0, out)
    folder.settled()
    with closing(Journal(out)) as journal, pytest.raises(RequestError):
        Watcher(client, submit, folder, journal, out, ".npy", print).step()
    with closing(Journal(out)) as journal:
        watcher = Watcher(client, submit, folder, journal, out, ".npy", print)
        watcher.step()
        assert made[0].id == made[1].id
        made[0].delete()
        assert watcher.run(once=True) == 0
    assert results(out) == {"a-reconstructed.npy": 4}


def test_a_file_that_met_a_full_project_is_sent_again_later(client, inbox, out, monkeypatch):
    np.save(inbox / "a.npy", PICTURE + 6)
    refusals = [RequestError("the project is full", 413)]

    def submit(path, key):
        if refusals:
            raise refusals.pop()
        return client.submit(path, "as it is", method="pseudoinverse", idempotency_key=key)

    with closing(Journal(out)) as journal:
        watcher = Watcher(client, submit, Folder(inbox, (), False, 0, out), journal, out, ".npy", print)
        assert watcher.run(once=True) == 1
        assert not results(out)
        clock = time.monotonic
        monkeypatch.setattr("time.monotonic", lambda: clock() + NO_ROOM_PAUSE)
        assert watcher.run(once=True) == 0
    assert results(out) == {"a-reconstructed.npy": 6}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--operator", "misspelt"], "there is no operator"),
        (["--model", "misspelt"], "there is no model"),
        (["--method", "magic"], "method:"),
        (["--format", "doc"], "--format: 'doc' is not one of"),
        (["--out", "{inbox}"], "is the watched folder"),
        (["--out", "{inbox}/..", "--recursive"], "holds the watched folder"),
    ],
)
def test_a_mistake_is_one_line_before_anything_is_written(inbox, out, more, cause):
    outcome = watch(inbox, out, *(argument.format(inbox=inbox) for argument in more))
    assert outcome.exit_code == 2
    assert cause in outcome.output
    assert outcome.output.count("\n") == 1
    assert not out.exists()
    assert not any(inbox.iterdir())


def test_a_second_watcher_is_refused(inbox, out):
    with closing(Journal(out)):
        assert "another watcher" in watch(inbox, out).output


def test_it_needs_only_the_base_install(inbox, out):
    np.save(inbox / "a.npy", PICTURE)
    extras = "torch scipy skimage PIL tifffile h5py fastapi sqlalchemy celery matplotlib pydantic_settings fsspec"
    script = f"import sys; sys.modules.update(dict.fromkeys({extras.split()})); from nullsight.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, *arguments(inbox, out), "--format", "tif"], check=True)
    assert (out / "a-reconstructed.tif").exists()
