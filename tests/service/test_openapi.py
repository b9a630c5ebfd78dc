"""Schemathesis, against the server's own OpenAPI document."""

from benchmarks.fuzz import fuzz

from .servers import REDIS_STACK


@REDIS_STACK  # PostgreSQL is the stricter database
def test_no_generated_request_gets_a_server_error(service):
    ended = fuzz(service, examples=10, phases="fuzzing")
    assert ended.returncode == 0, ended.stdout
