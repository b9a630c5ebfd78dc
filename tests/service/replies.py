"""What the tests of bare requests share."""

import re
from io import BytesIO

import numpy as np


def npy(array):
    stream = BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def assert_refused(reply, status, detail):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    assert re.search(detail, reply.json()["detail"]), reply.text
