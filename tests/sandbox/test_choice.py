"""Which sandbox is chosen, given which ones work. No real one is started."""

from dataclasses import replace

import pytest

from pairlab.errors import InputError
from pairlab.launch.doctor import check_machine
from pairlab.launch.sandbox_choice import NoSandbox, choose_sandbox
from pairlab.sandbox.base import Obstacle
from pairlab.sandbox.kinds import ISOLATING
from pairlab.tasks.find import find_task


@pytest.fixture
def working(monkeypatch):
    """The kinds that work, which a test adds to."""
    kinds = set()
    for kind, sandbox in ISOLATING.items():

        async def obstacle(*_, kind=kind):
            return None if kind in kinds else Obstacle(f"no {kind}", "install it")

        monkeypatch.setattr(sandbox, "obstacle", obstacle)
        monkeypatch.setattr(sandbox, "machine_obstacle", obstacle)
    return kinds


@pytest.mark.parametrize(
    ("asked", "works", "chosen"),
    [
        ("auto", {"docker", "bubblewrap"}, "docker"),
        ("auto", {"bubblewrap"}, "bubblewrap"),
        ("bubblewrap", {"docker", "bubblewrap"}, "bubblewrap"),
        ("none", set(), "none"),
    ],
)
async def test_the_first_that_works_is_chosen(task, working, asked, works, chosen):
    working |= works
    assert await choose_sandbox(asked, find_task(str(task)), None, trusted=False) == chosen


@pytest.mark.parametrize(("asked", "image"), [("docker", None), ("auto", "named:1")])
async def test_a_sandbox_or_image_that_was_asked_for_has_no_substitute(task, working, asked, image):
    working.add("bubblewrap")
    with pytest.raises(InputError, match=r"^no docker; install it$"):
        await choose_sandbox(asked, find_task(str(task)), image, trusted=True)


@pytest.mark.parametrize("builtin", [False, True])
@pytest.mark.parametrize("trusted", [False, True])
async def test_only_trusted_seats_on_a_built_in_task_go_without(task, working, builtin, trusted):
    choosing = choose_sandbox(None, replace(find_task(str(task)), builtin=builtin), None, trusted=trusted)
    if builtin and trusted:
        assert await choosing == "none"
    else:
        with pytest.raises(NoSandbox) as refusal:
            await choosing
        assert refusal.value.obstacles == tuple(f"no {kind}; install it" for kind in ISOLATING)


async def test_doctor_reports_each_sandbox_that_isolates(working):
    working.add("bubblewrap")
    statuses = {check.name: check.status for check in await check_machine()}
    assert (statuses["docker"], statuses["bubblewrap"]) == ("missing", "ok") and "none" not in statuses
