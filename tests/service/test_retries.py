"""The SDK, through a relay that loses replies after the server has acted on their requests."""

import socket
import socketserver
import threading
from contextlib import suppress
from select import select

import httpx
import numpy as np
import pytest

from nullsight import Blur, Client, RequestError
from nullsight.retries import Retries

from .cards import model_file
from .servers import ONE_STACK


class Relay(socketserver.BaseRequestHandler):
    """Every other reply is cut short, and a connection carries one request."""

    def handle(self):
        self.server.count += 1
        is_cut, is_first = self.server.count % 2, True
        with socket.create_connection(self.server.target) as upstream, suppress(ConnectionError):
            while data := (source := select([self.request, upstream], [], [])[0][0]).recv(2**16):
                if source is self.request:
                    upstream.sendall(
                        data.replace(b"Connection: keep-alive", b"Connection: close") if is_first else data
                    )
                    is_first = False
                elif is_cut:
                    self.request.sendall(data[:-3])
                    return
                else:
                    self.request.sendall(data)


@pytest.fixture
def unlucky(service):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.count, relay.target = 0, ("127.0.0.1", httpx.URL(service.url).port)
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        with Client(f"http://127.0.0.1:{relay.server_address[1]}", service.new_project()) as client:
            yield client
        relay.shutdown()


@ONE_STACK
def test_a_lost_reply_never_does_anything_twice(unlucky, scene, tmp_path):
    np.save(tmp_path / "frame.npy", scene.blurred)
    file = unlucky.upload(tmp_path / "frame.npy")
    result = unlucky.reconstruct(tmp_path / "frame.npy", Blur(kernel=scene.psf), method="pseudoinverse")
    result.save(tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), result.image)
    assert ([job.id for job in unlucky.jobs()], list(unlucky.files())) == ([result.job_id], [file])
    for sigma in (1, 2):
        (tmp_path / "scope.safetensors").write_bytes(model_file(Blur(sigma=sigma)))
        unlucky.upload_model(tmp_path / "scope.safetensors")
    unlucky.delete_model("scope")
    assert [model.version for model in unlucky.models()] == [1]


def test_only_what_may_pass_is_tried_again_and_not_before_the_server_asks(monkeypatch):
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    retries = Retries(1000)
    retries.pause_after(RequestError("busy", 429, retry_after=10))
    assert pauses[0] >= 10
    for error in (RequestError("wrong", 422), RequestError("full", 507), RequestError("busy", 503, retry_after=2000)):
        with pytest.raises(RequestError):
            retries.pause_after(error)
