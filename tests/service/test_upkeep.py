"""Storage in a folder and in S3: pruning it, backing it up and restoring it."""

import time
from contextlib import ExitStack, closing
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import select

from nullsight import Client, InputError, Mask
from nullsight_core.problem import Result
from nullsight_core.schemas import Identity
from nullsight_core.settings import Settings
from nullsight_core.store import RECONSTRUCTION, Input, StorageError, StorageFullError, Store, tables
from nullsight_core.store.backup import ROWS, back_up, restore
from nullsight_core.store.blobs import KEPT
from nullsight_core.store.upkeep import delete_older, sweep

from .cards import make_card
from .replies import npy
from .samples import add_job
from .servers import ONE_STACK, deployed

KINDS = ("sqlite+folder", "postgresql+s3")


@pytest.fixture
def new_store(request, tmp_path_factory):
    def make(kind, **changes):
        settings = {"data": tmp_path_factory.mktemp("data")}
        if kind == "postgresql+s3":
            settings |= request.getfixturevalue("s3").new_bucket()
            settings |= {"database_url": request.getfixturevalue("postgres").new_database()}
        return stack.enter_context(closing(Store(Settings(**settings | changes))))

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=KINDS)
def store(request, new_store):
    store = new_store(request.param)
    store.adopt_storage()
    store.keys.create("a")
    return store


def upload(store):
    return store.files.load("a", store.files.add("a", Input.new("upload", np.arange(4.0))).id)


def contents(store):
    storage = store.blobs.storage
    return {entry.name: storage.read(entry.name) for folder in KEPT for entry in storage.entries(folder)}


@pytest.mark.parametrize("size", [10, 40 * 2**20], ids=["small", "in parts"])
def test_a_name_holds_a_whole_file_or_nothing(store, size):
    storage, data = store.blobs.storage, bytes(range(10)) * (size // 10)
    with pytest.raises(ZeroDivisionError), storage.writing("files/half") as target:
        target.write(data)
        raise ZeroDivisionError
    del target
    storage.write("files/whole", data)
    assert contents(store) == {"files/whole": data}


def test_arrays_of_any_layout_are_stored_as_numpy_reads_them(store):
    image = np.random.default_rng(0).random((1100, 1000), np.float32)
    arrays = {"image": image, "range_part": image.T, "backprojection": (1j * image)[::-2], "atoms": image > 0.5}
    store.blobs.write_file("file", image)
    size = store.blobs.write_result("job", 1, Result(report=None, **arrays))
    file, result = (contents(store)[name] for name in ("files/file.npy", "results/job.1.npz"))
    assert (file, len(result)) == (npy(image), size)
    for name, array in np.load(BytesIO(result)).items():
        np.testing.assert_array_equal(array, arrays.pop(name), strict=True)
    assert not arrays


def test_a_folder_leaves_the_last_of_its_disk_to_the_database(new_store, monkeypatch):
    store = new_store("sqlite+folder")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=2**40, free=2**20))
    with pytest.raises(StorageFullError):
        store.blobs.write_file("file", np.ones(3))
    assert contents(store) == {}


def test_a_bucket_needs_the_right_keys(new_store):
    with pytest.raises(ValueError, match="needs s3_access_key"):
        new_store("postgresql+s3", s3_secret_key=None)
    with pytest.raises(StorageError):
        new_store("postgresql+s3", s3_secret_key="wrong").adopt_storage()


def test_a_database_refuses_a_storage_that_is_not_its_own(new_store):
    first = new_store("sqlite+folder")
    first.keys.create("a")
    add_job(first)
    astray = new_store("sqlite+folder", database_url=str(first.engine.url))
    with pytest.raises(InputError, match="does not hold the database's arrays"):
        astray.adopt_storage()
    with pytest.raises(InputError, match="nothing in it was removed"):
        sweep(astray, settled=0)


def test_pruning_spares_whatever_is_in_use(store):
    shared, unused = upload(store), upload(store)
    ended = [store.jobs.cancel("a", add_job(store, frame=frame).id) for frame in (shared, None)]
    waiting = add_job(store, frame=shared)
    store.blobs.write_file("file_of_a_killed_api", np.ones(3))
    store.blobs.write_checkpoint(waiting.id, 1, b"needed")
    before = contents(store)
    assert (delete_older(store, ended[0].created_at.timestamp() - 60), sweep(store)) == ((0, 0), [])
    assert delete_older(store, time.time() + 60, dry_run=True) == (2, 1)
    assert contents(store) == before
    assert delete_older(store, time.time() + 60) == (2, 1)
    assert [entry.name for entry in sweep(store, settled=-60)] == ["files/file_of_a_killed_api.npy"]
    assert list(contents(store)) == [f"files/{shared.info.id}.npy"]
    assert store.blobs.read_checkpoint(waiting.id, 2) == b"needed"
    assert store.projects.usage() == [("a", unused.info.size, 1, 0)]


def test_a_backup_restores_into_the_other_kind_of_server(store, new_store, tmp_path):
    def rows(store):
        with store.engine.connect() as connection:
            kept = (table for table in tables.metadata.sorted_tables if table is not tables.jobs)
            return [sorted(map(repr, connection.execute(select(table)))) for table in kept]

    gone, running = add_job(store), add_job(store)
    assert back_up(store, tmp_path / "backup") == (2, 2, [])
    store.jobs.delete("a", gone.id)
    store.leases.claim(RECONSTRUCTION)
    store.models.add("a", "scope", make_card(Identity()), b"weights")
    assert back_up(store, tmp_path / "backup") == (2, 1, [])
    other = new_store(KINDS[store.engine.dialect.name == "sqlite"])
    assert restore(other, tmp_path / "backup") == (2, 2, [])
    assert (rows(other), contents(other)) == (rows(store), contents(store))
    later = add_job(other)
    assert [other.leases.claim(RECONSTRUCTION).id for _ in range(2)] == [running.id, later.id]


def test_neither_a_backup_nor_a_restore_overwrites_anything(new_store, tmp_path):
    store = new_store("sqlite+folder")
    store.keys.create("a")
    add_job(store)
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="neither empty nor a backup of this server"):
        back_up(store, tmp_path)
    back_up(store, folder := tmp_path / "backup")
    with pytest.raises(InputError, match="already has jobs"):
        restore(store, folder)
    (folder / ROWS).write_bytes((folder / ROWS).read_bytes()[:-30])
    empty = new_store("sqlite+folder")
    with pytest.raises(InputError, match="is damaged"):
        restore(empty, folder)
    assert empty.jobs.census() == []


@ONE_STACK
def test_the_commands_back_up_a_running_server_and_bring_it_back(service, scene, tmp_path):
    with Client(service.url, key := service.new_project()) as client:
        result = client.reconstruct(scene.holes, Mask(mask=scene.mask), method="pseudoinverse")
    with service.open_store() as store:
        project = store.keys.project_of(key)
    service.run("backup", tmp_path / "backup")
    service.run("restore", tmp_path / "backup", "--data", tmp_path / "data")
    with deployed("serve", tmp_path, workers=0) as restored, Client(restored.url, key) as client:
        np.testing.assert_array_equal(client.job(result.job_id).result().image, result.image)
        assert "Removed 1 jobs" in restored.run("prune", "--older-than", "0", "--project", project)
        assert [project, "0", "0", "0"] in map(str.split, restored.run("usage").splitlines())
        assert list(client.jobs()) == []
