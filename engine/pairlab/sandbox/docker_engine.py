"""Reaches the Docker engine, and gets a task's image: local, published or built from its Dockerfile."""

from __future__ import annotations

import asyncio
import functools
import hashlib
import io
import os
import re
import socket
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pairlab.errors import HarnessError
from pairlab.files import read_bytes, read_text
from pairlab.threads import in_thread

if TYPE_CHECKING:
    from docker import APIClient


Value = TypeVar("Value")
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class DockerMissing(HarnessError):
    """The engine has no such image or container."""


@functools.cache
def _client(host: str | None, context: str | None, timeout: int) -> APIClient:
    import docker

    client: Any = docker.DockerClient
    api: APIClient = (
        client.from_env(timeout=timeout) if host else client.from_context(context, timeout=timeout)
    ).api
    if not api.base_url.startswith("http+docker://localhost"):
        raise HarnessError("the Docker engine is remote, and workspaces need a local one")
    return api


async def ask_engine(request: Callable[[APIClient], Value], timeout: int = 60) -> Value:
    """Make blocking calls of the docker SDK off the event loop. The engine may be silent for `timeout` s."""

    def call() -> Value:
        from docker import errors
        from urllib3.exceptions import HTTPError

        try:
            return request(_client(os.environ.get("DOCKER_HOST"), os.environ.get("DOCKER_CONTEXT"), timeout))
        except errors.APIError as error:
            failure = DockerMissing if isinstance(error, errors.NotFound) else HarnessError
            raise failure(f"Docker: {error.explanation or error}") from None
        except (HTTPError, errors.StreamParseError):
            # The SDK reads a stream beneath requests, and so passes on urllib3's own errors.
            raise HarnessError("Docker's engine broke off its answer; try again") from None
        except (errors.DockerException, OSError) as error:
            denied = "Permission denied" in str(error)
            cause = "you may not use its socket" if denied else "its engine does not answer"
            raise HarnessError(f"Docker cannot be reached: {cause}") from None

    return await in_thread(call)


async def image_id(image: str) -> str | None:
    """The id of a local image, or None if the engine does not have it."""
    try:
        return str((await ask_engine(lambda api: cast(Any, api).inspect_image(image)))["Id"])
    except DockerMissing:
        return None


async def is_published(image: str) -> bool:
    try:
        await ask_engine(lambda api: cast(Any, api).inspect_distribution(image))
    except HarnessError:
        return False
    return True


def take_socket(attached: Any) -> socket.socket:
    """A socket of our own for a connection that the SDK has upgraded to a raw stream."""
    own: socket.socket = attached._sock.dup()
    attached._response.close()
    return own


async def can_build(dockerfile: Path) -> bool:
    parent = re.search(r"^FROM\s+(?:--\S+\s+)*(\S+)", read_text(dockerfile), re.MULTILINE | re.IGNORECASE)
    if await image_id(_built_name(dockerfile)):
        return True
    return parent is not None and (await image_id(parent[1]) is not None or await is_published(parent[1]))


async def obtain_image(image: str | None, dockerfile: Path | None, tell: Callable[[str], None]) -> str:
    if image and await image_id(image):
        return image
    built = _built_name(dockerfile) if dockerfile else None
    if built and await image_id(built):
        tell("Using the image that was built from the task's Dockerfile.")
        return built
    if dockerfile and built and not (image and await is_published(image)):
        tell("Building the task's Dockerfile. This happens once.")
        await _build(dockerfile, built)
        return built
    if image is None:
        raise HarnessError("the task names no Docker image")
    tell(f"Pulling the image {image}.")
    await _pull(image)
    return image


def _context(dockerfile: Path) -> dict[str, bytes]:
    """The Dockerfile and the scripts beside it. The features' folders, with the hidden tests, stay out."""
    scripts = (path for path in sorted(dockerfile.parent.glob("*.sh")) if not path.is_symlink())
    return {"Dockerfile": read_text(dockerfile).encode(), **{path.name: read_bytes(path) for path in scripts}}


def _built_name(dockerfile: Path) -> str:
    return f"pairlab-build:{hashlib.sha256(repr(_context(dockerfile)).encode()).hexdigest()[:24]}"


async def _build(dockerfile: Path, name: str) -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for file_name, content in _context(dockerfile).items():
            member = tarfile.TarInfo(file_name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    archive.seek(0)
    progress = await ask_engine(
        lambda api: api.build(
            fileobj=archive, custom_context=True, tag=name, decode=True, rm=True, forcerm=True
        )
    )
    await _follow(progress, f"build {dockerfile}")


async def _pull(image: str) -> None:
    from docker.utils import parse_repository_tag

    repository, tag = parse_repository_tag(image)
    await _follow(
        await ask_engine(lambda api: api.pull(repository, tag or "latest", stream=True, decode=True)),
        f"pull {image}",
    )


async def _follow(progress: Iterator[dict[str, Any]], what: str) -> None:
    last_words = ""
    # A line at a time, so that a long download can be interrupted.
    while (line := await ask_engine(lambda _: next(progress, None))) is not None:
        # The engine's API has deprecated `error` for `errorDetail`.
        if error := (line.get("errorDetail") or {}).get("message") or line.get("error"):
            raise HarnessError(f"Docker could not {what}: {error} {last_words}".strip())
        if (said := line.get("stream", "").strip()) and not said.startswith(("--->", "Removing")):
            last_words = said[-300:]
