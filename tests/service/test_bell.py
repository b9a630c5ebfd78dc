"""A worker's ring reaches the requests that wait for its job."""

import asyncio

from nullsight_api.endings import Endings
from nullsight_core.bell import ring
from nullsight_core.settings import Settings


def test_a_ring_wakes_those_who_wait_for_that_job_and_needs_no_listener(tmp_path):
    settings, endings = Settings(data=tmp_path), Endings()

    async def listen():
        with endings.listening(settings):
            mine, other = endings.of("mine"), endings.of("other")
            for job_id in ("nobody's", "mine"):
                ring(settings, job_id)
            await asyncio.gather(mine.wait(), endings.of("mine").wait())
            return other.is_set()

    for _ in range(2):  # without a pipe, then with the one that the last API has left
        ring(settings, "other")
        assert asyncio.run(listen()) is False
