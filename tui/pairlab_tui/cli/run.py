"""`pairlab demo`, `run`, `play` and `resume`.

The launcher is imported only once a command runs, so that completing these flags stays fast.
"""

from __future__ import annotations

import inspect
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from pairlab.launch.options import SessionOptions, SessionPlan, work_asked_for
from pairlab.seat_kinds import SPEC_FORMS
from pairlab_tui.cli import options, session_flags
from pairlab_tui.cli.output import has_terminal

DEMO_TASK = "ledger"
DEMO_PACE = 2.7
_WHAT_NEXT = """Try next:
  pairlab replay last          step through this session, from any seat
  pairlab play practice --features 1,3 --with bot:agreeable
                               take a seat yourself, for five minutes
  pairlab doctor               see which sandboxes and model keys you have
  pairlab run ledger --seat PROVIDER/MODEL --seat PROVIDER/MODEL"""


def demo(
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    pace: Annotated[float | None, session_flags.option("pace", f"{DEMO_PACE} on a screen, or 0")] = None,
    headless: options.Headless = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Watch two scripted seats collide, talk and recover. Needs no key, network or Docker."""
    from pairlab_tui.cli.host import start

    is_watched = has_terminal() and not (headless or json)
    if pace is None:
        pace = DEMO_PACE if is_watched else 0
    plan = demo_plan(pace=pace, sandbox=sandbox, image=image, out=out)
    start(plan, headless=headless, as_json=json, epilogue=what_next())


def demo_plan(
    *, pace: float = DEMO_PACE, sandbox: str | None = None, image: str | None = None, out: Path | None = None
) -> SessionPlan:
    from pairlab.tasks.find import BUILTIN_FOLDER

    seats = [f"script:{BUILTIN_FOLDER / DEMO_TASK / 'demo' / seat}.jsonl" for seat in "AB"]
    return SessionPlan(task=DEMO_TASK, seats=seats, pace=pace, sandbox=sandbox, image=image, out=out)


def what_next() -> str:
    """Commands to try next. After `make demo`, pairlab is not on the PATH, so the first one fixes that."""
    activate = Path(sys.prefix, "bin", "activate")
    if shutil.which("pairlab") or not activate.is_file():
        return _WHAT_NEXT
    near = activate.relative_to(Path.cwd()) if activate.is_relative_to(Path.cwd()) else activate
    command = f"source {shlex.quote(str(near))}"
    return _WHAT_NEXT.replace("\n", f"\n  {command:<27}  put pairlab on this shell's PATH\n", 1)


def with_session_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace `**given`, in the signature that Typer reads, with the flags of `_run` and `SessionOptions`."""
    own = list(inspect.signature(command, eval_str=True).parameters.values())[:-1]
    flags = map(session_flags.parameter, SessionOptions.model_fields)
    rest = list(inspect.signature(_run, eval_str=True).parameters.values())[2:-1]
    work = rest[:2] if own[0].name == "task" else []
    vars(command)["__signature__"] = inspect.Signature([*own, *work, *flags, *rest[2:]])
    return command


def _run(
    task: str,
    seats: list[str],
    *,
    features: options.FeaturesOrAssign = None,
    assign: options.Assign = None,
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    headless: options.Headless = False,
    detach: options.Detach = False,
    out: options.Out = None,
    json: options.Json = False,
    **given: Any,
) -> None:
    from pairlab_tui.cli.host import start

    given = {name: value for name, value in given.items() if value is not None}
    numbers = None if features is None else options.parse_features(features)
    work = work_asked_for(numbers, assign or (), len(seats))
    plan = SessionPlan(**given, **work, task=task, seats=seats, sandbox=sandbox, image=image, out=out)
    start(plan, headless=headless, as_json=json, detached=detach)


@with_session_options
def run(
    task: options.Task,
    seat: Annotated[
        list[str],
        typer.Option(
            metavar="SPEC",
            help=f"{SPEC_FORMS}, pool:NAME, or a seat named in the config file."
            " Models have their litellm names. Give one for each feature, or one for them all.",
        ),
    ],
    **given: Any,
) -> None:
    """Run a team on a task, watch it, and judge the merged work."""
    _run(task, seat, **given)


@with_session_options
def play(
    task: options.Task,
    partner: Annotated[
        list[str],
        typer.Option(
            "--with",
            metavar="SPEC",
            help="Your teammate: a litellm model, a bot such as bot:careful, or any other seat of `run`.",
        ),
    ],
    **given: Any,
) -> None:
    """Take seat A yourself, beside a teammate. The same as: run --seat human --seat SPEC"""
    _run(task, ["human", *partner], **given)


def resume(
    session: options.Session,
    trust: options.Trust = False,
    headless: options.Headless = False,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Carry on with a session that was interrupted. One that ended in a harness error can go on too."""
    from pairlab.catalog.find import find_session
    from pairlab.launch.resume import is_waiting
    from pairlab_tui.cli.host import carry_on

    carry_on(
        find_session(session, prefer=is_waiting),
        headless=headless,
        as_json=json,
        trust=trust,
        detached=detach,
    )
