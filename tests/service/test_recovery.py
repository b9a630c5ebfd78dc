"""Jobs that are cancelled, and jobs whose processes go away. A frozen executor holds a job mid-run."""

import os
import signal
from io import BytesIO

import numpy as np
import pytest

from benchmarks import faults
from nullsight import Blur, Client, JobError, RequestError, WaitTimeoutError
from nullsight_core import formats

from .servers import ONE_STACK, REDIS_STACK, eventually


@pytest.fixture
def quick(client, scene):
    """Submits a short job. The worker is warm and idle before the test, and works again after it."""

    def submit():
        return client.submit(scene.blurred, Blur(kernel=scene.psf), method="pseudoinverse")

    submit.expected = submit().result().image
    yield submit
    np.testing.assert_array_equal(submit().result().image, submit.expected)


@pytest.fixture
def held(service, quick):
    """A job that stays running, and the id of its frozen executor."""
    executor = service.executors()[-1]
    os.kill(executor, signal.SIGSTOP)
    job = quick()
    eventually(lambda: job.refresh().status == "running")
    return job, executor


def submit_long(client):
    noise = np.random.default_rng(0).random((700, 700), np.float32)
    return client.submit(noise, Blur(sigma=2), method="tv", effort="best")


def test_a_running_job_reports_progress_and_can_be_cancelled(service, client, quick):
    job, seen = submit_long(client), []

    def cancel(progress):
        seen.append(progress)
        client.job(job.id).cancel()

    with pytest.raises(JobError, match="was cancelled") as failure:
        job.result(on_progress=cancel)
    assert failure.value.code == "cancelled"
    assert seen[0].fraction < 1
    reply = service.http.get(f"/v1/jobs/{job.id}/result")
    assert (reply.status_code, reply.json()["detail"].endswith("cancelled")) == (409, True)


@ONE_STACK
def test_a_running_job_has_a_preview(service, client, quick):
    assert service.http.get(f"/v1/jobs/{quick().id}/preview.png").status_code == 404
    job = submit_long(client)
    address = f"/v1/jobs/{job.id}/preview.png"
    eventually(lambda: service.http.get(address).is_success)
    picture = formats.read(BytesIO(service.http.get(address).content)).array
    assert picture.shape == (234, 234)
    assert picture.std() > 0
    job.cancel()
    assert service.http.get(address).status_code == 404
    assert quick().wait().status == "succeeded"
    assert not list(service.folder.rglob(job.id))


def test_a_queued_job_waits_and_can_be_cancelled(held, quick):
    running, executor = held
    waiting = quick()
    with pytest.raises(WaitTimeoutError, match="still queued"):
        waiting.wait(timeout=0.05)
    waiting.cancel()
    os.kill(executor, signal.SIGCONT)
    assert running.wait().status == "succeeded"
    assert (waiting.refresh().status, waiting.info.attempt) == ("cancelled", 0)


@ONE_STACK
def test_deleting_a_stuck_job_replaces_the_executor(service, held, quick):
    job, executor = held
    job.delete()
    assert quick().wait().status == "succeeded"
    assert service.executors()[-1] != executor
    assert not list(service.folder.rglob(f"{job.id}*"))


@ONE_STACK
def test_a_job_fails_at_its_third_crash(service, client, quick):
    known = len(service.executors())
    job = submit_long(client)
    for attempt in (1, 2, 3):
        eventually(lambda attempt=attempt: job.refresh().info.attempt == attempt)
        os.kill(service.executors(known + attempt - 1)[-1], signal.SIGKILL)
    with pytest.raises(JobError, match="died 3 times") as failure:
        job.result()
    assert failure.value.code == "crashed"


@REDIS_STACK
def test_a_stopped_worker_hands_its_job_back(service, held, quick):
    job, _ = held
    assert service.worker.stop() == 0
    assert f"{job.id} stopped" in service.worker.log
    assert job.refresh().status == "queued"
    service.worker.start()
    np.testing.assert_array_equal(job.result().image, quick.expected)


@REDIS_STACK
def test_the_sdk_rides_out_a_restart_of_the_api(service, client, quick):
    job, seen = submit_long(client), []

    def restart_then_cancel(progress):
        seen.append(progress)
        if len(seen) == 1:
            service.api.kill()
            with pytest.raises(RequestError, match="cannot reach"):
                Client(service.url, service.key, retry_seconds=0).job(job.id)
            with pytest.raises(WaitTimeoutError, match="cannot reach"):
                job.wait(timeout=0.1)
            service.api.start()
        elif "Listening on" in service.api.log:  # so this came through a new stream
            job.cancel()

    assert job.wait(on_progress=restart_then_cancel).status == "cancelled"
    assert seen[-1] != seen[0]


def test_jobs_come_through_every_kind_of_fault_unchanged(service, quick):
    outcome = faults.run(service, 12, faults.schedule(kills=4), print)
    assert (outcome.accepted, outcome.listed, outcome.equal, outcome.results) == (12, 12, 12, 12)


@REDIS_STACK
def test_the_broker_is_down_past_a_jobs_end(service, held, quick):
    running, executor = held
    service.redis.stop()
    os.kill(executor, signal.SIGCONT)
    assert running.wait().status == "succeeded"
    assert service.http.get("/readyz").json()["detail"] == "out of reach: broker"
    accepted = quick()
    service.redis.start()
    assert accepted.wait().status == "succeeded"


@REDIS_STACK
def test_a_job_outlives_the_database(service, postgres, held, quick):
    job, executor = held
    postgres.stop()
    reply = service.http.get("/v1/jobs")
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert service.http.get("/readyz").json()["detail"] == "out of reach: database"
    assert "nullsight_database_up 0" in service.http.get("/metrics").text
    os.kill(executor, signal.SIGCONT)
    postgres.start()
    np.testing.assert_array_equal(job.result().image, quick.expected)


@ONE_STACK
def test_an_idle_worker_shows_life(service):
    alive = service.folder / "alive"
    alive.unlink(missing_ok=True)
    assert eventually(alive.exists)
