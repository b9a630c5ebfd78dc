"""What the SDK raises. Input that it refuses before sending anything raises `InputError` instead."""


class NullsightError(Exception):
    """A request or a job did not succeed."""


class RequestError(NullsightError):
    """The server refused a request, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        """The seconds that the server asked for before another try."""

    @property
    def is_passing(self) -> bool:
        """The server is out of reach or busy, or a proxy has nothing behind it."""
        return self.status in (None, 429, 502, 503, 504)


class JobError(NullsightError):
    """A job failed or was cancelled. `code` says which way."""

    def __init__(self, message: str, job_id: str = "", code: str = "") -> None:
        super().__init__(message)
        self.job_id = job_id
        self.code = code


class WaitTimeoutError(NullsightError, TimeoutError):
    """The wait ended before the job did. The job goes on, and `client.job(job_id)` finds it again."""

    def __init__(self, message: str, job_id: str = "") -> None:
        super().__init__(message)
        self.job_id = job_id
