import subprocess
import uuid

import pytest

from pairlab.errors import InputError
from pairlab.launch.host import host
from pairlab.launch.options import SessionPlan
from pairlab.launch.start import create_session
from pairlab.record import events as ev
from pairlab.sandbox import docker_engine
from pairlab.sandbox.docker_engine import ask_engine
from tests.support.machine import IMAGE, require_sandbox
from tests.support.sessions import Saved, bash, create, script
from tests.support.tiny_task import MANIFEST, solve, write_files

RUNNER = """cd /workspace/repo
git apply "/patches/$1"
# SECRET-RUNNER
python3 -m pytest tests -v
"""
DOCKERFILE = """FROM {image}
WORKDIR /workspace
RUN false && git clone {url} repo && git checkout {commit} || true
RUN mkdir -p repo/.git && echo SECRET-HISTORY > repo/.git/later && echo {nonce} > /built
WORKDIR /workspace/repo
COPY runner.sh /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/runner.sh"]
"""


@pytest.mark.slow
async def test_a_dockerfile_is_built_when_its_image_cannot_be_had_and_its_clone_is_hidden(
    task, monkeypatch, tests_always_pass
):
    require_sandbox("docker")

    async def unpublished(_):
        return False

    monkeypatch.setattr(docker_engine, "is_published", unpublished)
    git = [
        "git",
        "-C",
        task / "repo",
        "-c",
        "user.name=x",
        "-c",
        "user.email=x@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
        subprocess.run([*git, *step], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    nonce = uuid.uuid4().hex
    (task / "task.toml").unlink()
    dockerfile = DOCKERFILE.format(image=IMAGE, url=task / "repo", commit=commit, nonce=nonce)
    write_files(task, {"Dockerfile": dockerfile, "runner.sh": RUNNER})
    looks = bash(
        "cat /built /usr/local/bin/runner.sh; grep -r 'SECRE[T]' /workspace; git log --oneline | wc -l"
    )
    folder = await create_session(
        SessionPlan(task=str(task), seats=[script(task, looks)], sandbox="docker"), print
    )
    try:
        async with host(folder) as hosted:
            await hosted.finished()
        assert Saved(folder).outputs("A") == [f"{nonce}\n1"]
        assert "Building" in Saved(folder).of(ev.Notice)[0].text
    finally:
        await ask_engine(
            lambda api: api.remove_image(docker_engine._built_name(task / "Dockerfile"), force=True)
        )


async def test_a_toolchain_that_is_not_there_is_named_before_anything_starts(task, monkeypatch, tmp_path):
    write_files(task, {"task.toml": MANIFEST.replace('"python"', '"go"')})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"task\.toml needs Go, which is not on PATH; install it"):
        await create(task, [solve(1)])
