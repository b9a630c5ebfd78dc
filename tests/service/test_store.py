"""The store's own promises, on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, update

from nullsight_core.queue import Broker
from nullsight_core.schemas import Identity, Progress
from nullsight_core.schemas.jobs import Failure, JobInfo, Page, TrainingRequest
from nullsight_core.settings import Settings
from nullsight_core.store import (
    RECONSTRUCTION,
    TRAINING,
    ConflictError,
    Input,
    NewModel,
    NotFoundError,
    Store,
    StoredCollection,
    tables,
)

from .cards import make_card
from .samples import add_job

CARD = make_card(Identity())


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with closing(Store(Settings(data=tmp_path, database_url=url))) as store:
        for project in ("a", "b"):
            store.keys.create(project)
        yield store


def claim_all(store):
    return [claim.id for claim in iter(lambda: store.leases.claim(RECONSTRUCTION), None)]


def test_the_migrations_make_the_tables(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_key_is_stored_only_as_a_hash(store):
    key = store.keys.create("a")
    assert store.keys.project_of(key) == "a"
    with store.engine.connect() as connection:
        assert key not in str(connection.execute(select(tables.keys)).all())


def test_a_project_sees_only_its_own(store):
    job = add_job(store)
    for look in (store.jobs.get, store.jobs.cancel, store.jobs.delete):
        with pytest.raises(NotFoundError):
            look("b", job.id)
    with pytest.raises(NotFoundError):
        store.files.load("b", job.request["measurement"])
    assert store.jobs.get("a", job.id).status == "queued"


def test_a_page_of_jobs_is_what_their_records_would_write(store):
    assert store.jobs.page_json("a", 5, None) == '{"items":[],"next":null}'
    ids = [add_job(store).id for _ in range(40)]
    with store.engine.begin() as connection:
        for job_id, fraction in zip(ids, np.random.default_rng(0).random(40).tolist(), strict=True):
            changes = {"created_at": 1.8e9 + fraction, "model": 'a",\n"b'}
            connection.execute(update(tables.jobs).filter_by(id=job_id).values(changes))
    page = Page[JobInfo](items=[store.jobs.get("a", job_id) for job_id in reversed(ids)], next=None)
    assert json.loads(store.jobs.page_json("a", 40, None)) == page.model_dump(mode="json")


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_read_gets_past_connections_that_the_database_has_closed(store):
    job = store.jobs.get("a", add_job(store).id)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with store.engine.connect() as connection:
        assert connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 60000) {others}").all()
    assert store.jobs.get("a", job.id) == job


def test_projects_take_turns(store):
    first, second, third = (add_job(store).id for _ in range(3))
    order = [store.leases.claim(RECONSTRUCTION).id]
    late = add_job(store, "b").id
    assert order + claim_all(store) == [first, late, second, third]


def test_rival_workers_claim_each_job_once(store):
    added = [add_job(store).id for _ in range(20)]
    with ThreadPoolExecutor(4) as pool:
        claimed = [job_id for ids in pool.map(claim_all, [store] * 4) for job_id in ids]
    assert sorted(claimed) == sorted(added)


def test_a_worker_that_lost_its_lease_changes_nothing(store):
    job = add_job(store)
    stale = store.leases.claim(RECONSTRUCTION)
    assert store.leases.requeue_expired() == []
    with store.engine.begin() as connection:
        connection.execute(update(tables.jobs).values(lease_until=0))
    assert store.leases.requeue_expired() == [job.id]
    current = store.leases.claim(RECONSTRUCTION)
    store.leases.fail(stale, Failure(code="internal", message="too late"))
    assert not store.leases.renew(stale, None)
    assert not store.leases.succeed(stale, {"iterations": 1})
    assert store.leases.renew(current, None)
    assert (current.attempt, current.crashes) == (2, 0)


def test_a_project_sees_only_its_own_models(store):
    model = store.models.add("a", "scope", CARD, b"weights")
    for reference in (model.id, "scope", "scope@1"):
        with pytest.raises(NotFoundError):
            store.models.delete("b", reference)
    assert store.models.page("b", 10, None).items == []
    newest = [store.models.newest(project, CARD.operators[0], ["moi"], lambda _: True) for project in "ab"]
    assert newest == [model, None]


def test_rival_uploads_each_get_a_version(store):
    with ThreadPoolExecutor(4) as pool:
        models = pool.map(lambda number: store.models.add("a", "scope", CARD, bytes([number])), range(12))
        assert sorted(model.version for model in models) == list(range(1, 13))


def test_no_job_is_queued_with_a_model_that_has_just_gone(store):
    model = store.models.add("a", "scope", CARD, b"weights")
    store.models.delete("a", model.id)
    with pytest.raises(ConflictError, match="deleted just now"):
        add_job(store, model_id=model.id)
    assert store.jobs.census() == []


def test_only_a_trainings_current_attempt_stores_its_model(store):
    file = store.files.add("a", Input.new("frame", np.ones((2, 2))))
    collection = StoredCollection(groups=[{"measurements": file.id}], names={}, axes={})
    job = store.jobs.add_training("a", TrainingRequest(collection=collection), collection, {}, {file.id: file})
    assert store.leases.claim(RECONSTRUCTION) is None
    stale, progress = store.leases.claim(TRAINING), Progress(stage="training", fraction=0.5, iteration=7)
    store.leases.renew(stale, progress)
    store.leases.release(stale)
    assert store.jobs.get("a", job.id).progress == progress
    current = store.leases.claim(TRAINING)
    for attempt in (1, 2):
        store.blobs.write_checkpoint(job.id, attempt, bytes([attempt]))
    store.blobs.write_checkpoint(job.id, 1, b"late")
    assert store.blobs.read_checkpoint(job.id, 4) == bytes([2])
    assert not store.leases.deliver(stale, NewModel.of("stale", CARD, b""))
    assert store.leases.deliver(current, NewModel.of("current", CARD, b""))
    assert [model.id for model in store.models.page("a", 10, None).items] == ["current"]


def test_the_folder_broker_counts_unread_messages(tmp_path):
    with closing(Broker(Settings(data=tmp_path))) as broker:
        assert broker.unread(RECONSTRUCTION) == 0
        broker.wake(RECONSTRUCTION)
        assert broker.unread(RECONSTRUCTION) == 1
