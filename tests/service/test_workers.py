"""A worker's devices, and jobs that run out of memory, disk or time."""

import os
import resource
import signal
from contextlib import closing, contextmanager

import numpy as np
import psutil
import pytest
import torch

from nullsight import Blur, JobError
from nullsight_core.schemas import Recipe
from nullsight_core.schemas.jobs import KINDS
from nullsight_core.settings import Settings
from nullsight_core.store import RECONSTRUCTION, TRAINING, Store
from nullsight_solvers import reconstruct
from nullsight_worker.devices import Slot, plan_slots
from nullsight_worker.fitting import NoMemoryError, fit_in_memory
from nullsight_worker.supervisor import Supervisor

from .samples import add_job
from .servers import ONE_STACK

LINUX = pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process")


@pytest.mark.parametrize("workers", [1, 3])
def test_each_gpu_gets_workers_that_divide_its_memory(workers):
    slots = plan_slots(Settings(device="cuda:0, cuda:2"), KINDS, workers)
    for device in ("cuda:0", "cuda:2"):
        own = [slot for slot in slots if slot.device == device]
        assert [slot.kind for slot in own] == [RECONSTRUCTION] * workers + [TRAINING]
        assert sum(slot.share for slot in own) == pytest.approx(0.9)
    # As under compose, where each kind has its own container.
    apart = [slot for kind in KINDS for slot in plan_slots(Settings(device="cuda:0, cuda:2"), [kind], workers)]
    assert sorted(apart) == sorted(slots)


def test_a_device_that_runs_out_of_memory_gets_smaller_tiles():
    frame, tried = np.random.default_rng(0).random((512, 512), np.float32), []

    def solve(memory):
        tried.append(memory)
        if memory is None or memory > 2**25:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return reconstruct(frame, Blur(sigma=1), Recipe(method="pseudoinverse"), memory=memory)

    report = fit_in_memory(solve, None, lambda: 2**27).report
    assert tried == [None, 2**26, 2**25]
    assert report.tiles > 1
    assert report.findings[-1].code == "out_of_memory"
    with pytest.raises(NoMemoryError, match="4 times"):
        fit_in_memory(solve, None, lambda: 2**40)


@contextmanager
def limited(service, client, kind, limit):
    """The warm executor, under the system's own limit. The worker must take a job after it."""
    client.reconstruct(np.eye(8), method="pseudoinverse")
    executor = psutil.Process(service.executors()[-1])
    usual = executor.rlimit(kind)
    executor.rlimit(kind, (limit(executor), usual[1]))
    try:
        yield
    finally:
        if executor.is_running():
            executor.rlimit(kind, usual)
    assert client.submit(np.eye(8), method="pseudoinverse").wait().status == "succeeded"


@LINUX
@ONE_STACK
def test_a_job_that_cannot_fit_fails_with_the_reason(service, client):
    frame = np.zeros((2600, 2600), np.uint8)
    with (
        limited(service, client, resource.RLIMIT_AS, lambda executor: executor.memory_info().vms + 2**24),
        pytest.raises(JobError, match="memory") as failure,
    ):
        client.reconstruct(frame, Blur(sigma=1), method="tv")
    assert failure.value.code == "out_of_memory"


@LINUX
@ONE_STACK
def test_a_result_that_meets_a_full_disk_leaves_nothing(service, client):
    with limited(service, client, resource.RLIMIT_FSIZE, lambda _: 2**18):
        job = client.submit(np.ones((300, 300), np.uint8), method="pseudoinverse").wait()
    assert (job.status, job.info.error.code) == ("failed", "storage_full")
    assert not list(service.folder.rglob(f"{job.id}*"))


def test_a_stuck_job_is_killed_but_only_once_the_worker_has_the_apis_storage(tmp_path):
    settings = Settings(data=tmp_path, grace=0.3)
    with closing(Store(settings)) as store:
        store.keys.create("a")
        job = add_job(store)
        others = set(psutil.Process().children())
        with closing(Supervisor(store, settings, Slot(RECONSTRUCTION, "cpu", 1))) as supervisor:
            (executor,) = set(psutil.Process().children()) - others
            os.kill(executor.pid, signal.SIGSTOP)
            supervisor.drain()
            assert store.jobs.get("a", job.id).status == "queued"
            store.adopt_storage()
            supervisor.drain()
            assert not executor.is_running()
            assert len(set(psutil.Process().children()) - others) == 1
        error = store.jobs.get("a", job.id).error
    assert (error.code, error.message) == ("stuck", "the job made no progress for 0.3 s")
