"""`pairlab pair` and `apply`: a team on the user's own repository, and a branch of its work."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pairlab.text.clean import squeeze
from pairlab.text.wording import listed
from pairlab_tui.cli import options
from pairlab_tui.cli.output import has_terminal, progress, say, say_json, wrapped
from pairlab_tui.cli.run import with_session_options

if TYPE_CHECKING:
    from pairlab.authoring.own_repository import OwnRepository
    from pairlab.exporters.branch import Applied

_GUESSED = "  [default: guessed; '' for none]"


@with_session_options
def pair(
    repo: Annotated[str, typer.Argument(metavar="[REPO]", help="A folder in a git repository.")] = ".",
    *,
    goal: Annotated[
        list[str],
        typer.Option(metavar="TEXT", help="What a seat is to build, or @FILE. Seat A gets the first."),
    ],
    seat: Annotated[
        list[str],
        typer.Option(
            metavar="SPEC",
            help="A model, human, or any other seat of `run` but a bot."
            " Give one for each goal, or one for them all.",
        ),
    ],
    test: Annotated[str | None, typer.Option(metavar="COMMAND", help=f"Runs the tests.{_GUESSED}")] = None,
    setup: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help=f"Installs what they need: once, with the network.{_GUESSED}"),
    ] = None,
    assign: Annotated[
        list[str] | None,
        typer.Option(metavar="SEAT=GOALS", help="Share goals out by number: such as A=1,3. Repeat it."),
    ] = None,
    **given: Any,
) -> None:
    """Give seats goals in words, on your own git repository.

    They work on copies of HEAD, and the repository is not changed. Its own tests, and those that the seats
    write, judge the merge. `pairlab apply` then makes a branch of it. Other --rules, and so
    --resolver, need hidden tests and are refused.
    """
    from pairlab.authoring.own_repository import OwnRepository
    from pairlab_tui.cli.confirm import wants_to_start
    from pairlab_tui.cli.host import start

    headless, as_json, detached = given.pop("headless"), given.pop("json"), given.pop("detach")
    repository = OwnRepository.read(repo, setup=setup, test=test)
    chosen = {name: value for name, value in given.items() if value is not None}
    plan = repository.plan(goal, seat, assign or (), **chosen)
    progress(_preview(repository))
    # A screen would cover the guesses before they could be read.
    is_covered = has_terminal() and not (headless or as_json or detached)
    if is_covered and None in (setup, test) and not wants_to_start():
        say("Nothing was run.")
        return
    start(plan, headless=headless, as_json=as_json, detached=detached)


def _preview(repository: OwnRepository) -> str:
    def command(text: str | None, given: str | None, flag: str) -> str:
        return f"{text or 'none'}{f'  (guessed; change it with {flag})' if given is None else ''}"

    lines = [
        f"Starting from {repository.start} of {repository.folder}",
        *repository.left_out,
        f"  setup:  {command(repository.setup, repository.given_setup, '--setup')}",
        f"  tests:  {command(repository.test_command, repository.given_test, '--test')}",
    ]
    return "\n".join(
        [*lines, *["With no test command, nothing is checked."] * (not repository.test_command), ""]
    )


def apply(
    session: options.Session,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The new branch.  [default: pairlab/ID]")
    ] = None,
    json: options.Json = False,
) -> None:
    """Make a branch of the work that `pair` did.

    It has a commit for each seat and one for the merge. No work tree, index or other branch changes, and no
    hook runs. After a conflict that nothing repaired, each seat gets a branch. `last` is the latest
    session of `pair`.
    """
    from pairlab.catalog.find import find_session
    from pairlab.exporters.branch import apply_session, is_from_pair

    folder = find_session(session, prefer=is_from_pair)
    done = apply_session(folder, branch)
    if not json:
        say(_report(done))
        return
    say_json(
        {
            "session": str(folder),
            "repository": str(done.repository),
            "base": done.base,
            "outcome": done.verdict.outcome,
            "branch": done.branch,
            "branches": done.branches,
            "commits": [{"commit": commit, "subject": subject} for commit, subject in done.commits],
            "repaired_by": done.verdict.repaired and done.verdict.repaired.by,
            "left_out": done.left_out,
        }
    )


def _report(done: Applied) -> str:
    from pairlab.text.verdicts import explain, headline_of

    names = [shlex.quote(name) for name in done.branches]
    git = (
        "git" if Path.cwd().is_relative_to(done.repository) else f"git -C {shlex.quote(str(done.repository))}"
    )
    lines = [
        headline_of(done.verdict).banner,
        *wrapped(explain(done.verdict)),
        "",
        f"Made {listed(names, None)} in {done.repository}, from {done.base[:10]}:",
        *(f"  {commit[:10]}  {subject}" for commit, subject in done.commits),
    ]
    if done.left_out:
        lines.append(f"Left out, since submodules stay as they were: {squeeze(listed(done.left_out), 400)}")
    if done.branch:
        steps = [f"{git} diff {done.base[:10]} {names[0]}", f"{git} merge {names[0]}"]
        lines += ["", "Your files and other branches are as they were. To read the work, and to take it:"]
    else:
        steps = [f"{git} merge {name}" for name in names]
        lines += ["", "There is no merge commit. To finish, merge each and resolve the conflict:"]
    return "\n".join([*lines, *(f"  {step}" for step in steps)])
