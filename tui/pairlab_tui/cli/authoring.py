"""The commands that check a task and make a new one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from pairlab_tui.cli import options
from pairlab_tui.cli.output import progress, say, say_json

if TYPE_CHECKING:
    from pairlab.authoring.check import TaskCheck

Repeat = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=1,
        max=100,
        help="How many times to run each feature's tests, on the base and on its reference.",
    ),
]
ShowOutput = Annotated[bool, typer.Option("--output", help="Print the test output behind each defect.")]


def check(
    task: options.Task,
    features: Annotated[
        str | None, typer.Option(metavar="1,2", help="The features to check.  [default: all]")
    ] = None,
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    repeat: Repeat = 2,
    output: ShowOutput = False,
    json: options.Json = False,
) -> None:
    """Check that a task's tests can be trusted. They must fail on the base and pass with the references.

    It exits 1 if it finds a defect.
    """
    from pairlab.authoring.check import check_task
    from pairlab.tasks.find import find_task
    from pairlab_tui.cli.consent import with_a_sandbox
    from pairlab_tui.cli.loop import run_until_signalled

    loaded = find_task(task)
    ids = None if features is None else options.parse_features(features)

    def attempt(sandbox: str | None) -> TaskCheck:
        work = check_task(loaded, ids, sandbox=sandbox, image=image, repeat=repeat, tell=progress)
        return run_until_signalled(work)

    checkup = with_a_sandbox(attempt, sandbox)
    if json:
        say_json({"task": loaded.name, **_checkup_json(checkup, output)})
    else:
        _say_checkup(loaded.name, checkup, output)
    if checkup.defects:
        raise typer.Exit(1)


def new(
    repo: Annotated[str, typer.Argument(metavar="REPO", help="A git repository's folder or URL.")],
    changes: Annotated[
        list[str],
        typer.Argument(
            metavar="CHANGE...", help="For each feature: a commit, a branch, or a range FROM..TO."
        ),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The task's folder, which must be new.")],
    base: Annotated[
        str | None,
        typer.Option(
            metavar="COMMIT",
            help="The commit at which seats start.  [default: the last commit before them all]",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The task's name.  [default: its folder's]")
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="NAME", help="The task's language.  [default: guessed]")
    ] = None,
    setup: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="What to run once, with the network; '' for none.  [default: guessed]"
        ),
    ] = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="What runs the tests.  [default: guessed]")
    ] = None,
    junit: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Where the test command writes JUnit XML.")
    ] = None,
    test_path: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="A file or folder of tests whose name does not show it. Repeat it for more."
        ),
    ] = None,
    source_path: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="A file or folder of source that looks like tests. Repeat it for more."
        ),
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="The task's Docker image.  [default: guessed]")
    ] = None,
    sandbox: options.Sandbox = None,
    repeat: Repeat = 2,
    no_check: Annotated[bool, typer.Option("--no-check", help="Write the task, and run no tests.")] = False,
    output: ShowOutput = False,
    json: options.Json = False,
) -> None:
    """Make a task from a git repository's commits or branches.

    It then checks the task, and shows which pairs conflict. It exits 1 if it finds a defect.
    """
    import shlex

    from pairlab.authoring.conflicts import reference_merges
    from pairlab.authoring.draft import DraftOptions, check_draft, draft_task
    from pairlab.errors import PairlabError
    from pairlab.files import typed_path
    from pairlab_tui.cli.consent import with_a_sandbox
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.task_text import conflict_lines

    request = DraftOptions(
        repo,
        changes,
        typed_path(out),
        base=base,
        name=name,
        language=language,
        setup=setup,
        command=test_command,
        junit=junit,
        image=image,
        test_paths=test_path or (),
        source_paths=source_path or (),
    )
    draft = draft_task(request, progress)
    task = draft.task
    check_again = f"pairlab tasks check {shlex.quote(str(task.folder))}"
    progress(
        f"Wrote {task.folder}, on commit {draft.base[:12]}.\n  language  {task.language}\n"
        f"  setup     {task.setup or '(none)'}\n  tests     {task.test_command}"
    )

    def attempt(sandbox: str | None) -> TaskCheck:
        return run_until_signalled(check_draft(draft, sandbox=sandbox, repeat=repeat, tell=progress))

    try:
        checkup = None if no_check else with_a_sandbox(attempt, sandbox)
        merges = reference_merges(task, progress)
    except PairlabError:
        progress(f"The task is kept. Once what follows is mended, run: {check_again}")
        raise
    if json:
        say_json(
            {"task": task.name, "folder": str(task.folder), "base": draft.base}
            | (_checkup_json(checkup, output) if checkup else {"ok": None})
            | {"pairs": [merge.model_dump(mode="json") for merge in merges]}
        )
    else:
        say("\n".join(["", *conflict_lines(task, merges), ""]))
        if checkup:
            _say_checkup(task.name, checkup, output)
        say(f"Each feature.md is a draft: edit it to say all that its tests ask. Then run: {check_again}")
    if checkup and checkup.defects:
        raise typer.Exit(1)


def _checkup_json(checkup: TaskCheck, with_output: bool) -> dict[str, object]:
    return {
        "ok": not checkup.defects,
        "defects": [
            {"feature": defect.feature, "problem": defect.problem}
            | ({"output": defect.output} if with_output else {})
            for defect in checkup.defects
        ],
        "features": checkup.features,
        "combined": checkup.has_combined,
        "sandbox": checkup.sandbox,
    }


def _say_checkup(name: str, checkup: TaskCheck, with_output: bool) -> None:
    for defect in checkup.defects:
        say(defect.problem if defect.feature is None else f"feature {defect.feature}: {defect.problem}")
        if with_output and defect.output:
            say(f"\n{defect.output.rstrip()}\n")
    if not checkup.defects:
        count = len(checkup.features)
        say(f"{name} is sound: {count} feature{'s' * (count != 1)} checked (sandbox: {checkup.sandbox}).")
        if not checkup.has_combined and count > 1:
            say("It has no combined.patch, so nothing shows that the features can all be had at once.")
    elif not with_output and any(defect.output for defect in checkup.defects):
        progress("To see what the tests printed, pass --output.")
