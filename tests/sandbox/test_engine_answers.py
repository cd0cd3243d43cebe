"""What the docker SDK makes of an engine's rarer answers, played by a stand-in on a socket of the test's."""

import contextlib
import json
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from pairlab.errors import HarnessError
from pairlab.sandbox import docker
from pairlab.sandbox.docker_engine import ask_engine, obtain_image


class Engine(BaseHTTPRequestHandler):
    """It has no image, and answers a pull with the server's chunks. An empty one ends the answer."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        is_version = self.path.endswith("/version")
        fields = {"ApiVersion": "1.48"} if is_version else {"message": "No such image"}
        self.answer(200 if is_version else 404, [json.dumps(fields).encode(), b""])

    def do_POST(self):
        self.answer(200, self.server.chunks)

    def answer(self, status, chunks):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))


@pytest.fixture
def engine(monkeypatch):
    # Not under tmp_path, since a socket's path must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/s", Engine) as server,
    ):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/s")
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ([b'{"status": "Pulling"}\n'], "broke off its answer"),
        ([b'{"status": "Pull', b""], "broke off its answer"),
        ([b"{}\n", b'{"error": "no space left"}\n', b""], "could not pull some:tag: no space left"),
        ([b'{"errorDetail": {"message": "no space left"}}\n', b""], "could not pull some:tag: no space left"),
    ],
)
async def test_a_pull_that_fails_midway_is_told_in_a_line(engine, chunks, cause):
    engine.chunks = chunks
    with pytest.raises(HarnessError, match=cause):
        await obtain_image("some:tag", None, lambda _: None)


async def test_one_request_may_be_given_longer_than_the_rest(engine):
    assert await ask_engine(lambda api: api.timeout, 3600) == 3600
    assert await ask_engine(lambda api: api.timeout) == 60


@pytest.mark.parametrize(
    ("probe", "running", "is_lost"),
    [(b"alive\n", [], False), (b"", [True, True, False], True), (b"exec failed", [True] * 9, False)],
)
async def test_a_killed_command_is_an_error_only_if_its_container_is_dying(
    probe, running, is_lost, monkeypatch
):
    states = iter(running)
    api = SimpleNamespace(
        exec_inspect=lambda _: {"Running": False, "ExitCode": 137},
        exec_create=lambda *_: {"Id": "probe"},
        exec_start=lambda _: probe,
        inspect_container=lambda _: {"State": {"Running": next(states)}},
    )

    async def ask(request):
        return request(api)

    monkeypatch.setattr(docker, "ask_engine", ask)
    monkeypatch.setattr(docker, "_GRACE", 60 if is_lost else 0)
    process = docker.DockerProcess("container", restart=None)
    process._id = "command"
    with pytest.raises(HarnessError, match="container stopped") if is_lost else contextlib.nullcontext():
        assert await process.wait() == 137
