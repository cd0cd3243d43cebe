"""`pairlab tasks`: fetches, lists, describes, checks and makes tasks.

`pairlab.authoring` is imported only by the commands that use it, so that `tasks list` stays fast.
"""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from pairlab.config import path_from_variable
from pairlab.errors import InputError, PairlabError
from pairlab.files import typed_path
from pairlab.tasks.cooperbench.dataset import FETCH, dataset_in
from pairlab.tasks.cooperbench.subsets import SubsetEntry, select_pairs
from pairlab.tasks.find import find_task, named_tasks, tasks_in
from pairlab.tasks.model import Task, missing_here
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.wording import count
from pairlab_tui.cli import options
from pairlab_tui.cli.help import Command, Group
from pairlab_tui.cli.output import complain, progress, say, say_json
from pairlab_tui.cli.text_table import table

if TYPE_CHECKING:
    from pairlab.authoring.check import TaskCheck

app = Typer(name="tasks", help="List, fetch, check and make tasks.", cls=Group, rich_markup_mode=None)
Repeat = Annotated[
    int,
    Option(
        metavar="N",
        min=1,
        max=100,
        help="How many times to run each feature's tests, on the base and on its reference.",
    ),
]
ShowOutput = Annotated[bool, Option("--output", help="Print the test output behind each defect.")]


@app.command(cls=Command)
def fetch(
    revision: Annotated[
        str | None, Option(metavar="REV", help="A commit, branch or tag.  [default: the newest commit]")
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--from",
            metavar="URL|DIR",
            help="Clone this URL, or use this folder where it is.  [default: CooperBench's repository]",
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Get CooperBench's tasks. They are then known by names such as cooperbench/pallets_click/2800."""
    from pairlab.tasks.cooperbench.fetch import fetch_dataset

    dataset = fetch_dataset(source, revision, progress)
    found = len(dataset.task_folders())
    if path_from_variable("PAIRLAB_DATASET"):
        progress("PAIRLAB_DATASET is set, and is used in place of this copy until you unset it.")
    if warning := dataset.warning:
        progress(f"Warning: {warning}")
    if json:
        say_json(
            {"folder": str(dataset.folder), "revision": dataset.revision, "tasks": found, "warning": warning}
        )
    else:
        version = f"at {dataset.revision[:12]}" if dataset.revision else "with no git revision"
        say(f"CooperBench {version}: {count(found, 'task')} in {dataset.folder}")
        say("See them with: pairlab tasks list")


@app.command("list", cls=Command)
def list_tasks(
    folder: Annotated[
        str | None,
        Argument(metavar="[DIR]", help="A folder of tasks.  [default: the built-in and fetched tasks]"),
    ] = None,
    subset: Annotated[
        str | None, Option(metavar="NAME", help="Only the pairs of this CooperBench subset, by name or file.")
    ] = None,
    json: options.Json = False,
) -> None:
    """List tasks, with their features and pairs. It exits 1 if one is broken, and lists the rest."""
    root = typed_path(folder).resolve() if folder else None
    problems: dict[str, str] = {}
    if subset is not None:
        dataset = dataset_in(root) if root else None
        if root and not dataset:
            raise InputError(f"{root} is not CooperBench's dataset, which --subset selects from; name that")
        listed = select_pairs(subset, dataset)
    else:
        catalog = tasks_in(root) if root else named_tasks()
        listed, problems = [SubsetEntry(task, task.pairs) for task in catalog.tasks], catalog.problems
    if json:
        entries = [
            _as_json(item.task) | ({"pairs": len(item.pairs), "selected": item.pairs} if subset else {})
            for item in listed
        ]
        say_json(
            {
                "tasks": entries,
                "problems": [{"task": name, "problem": problem} for name, problem in problems.items()],
            }
        )
    elif listed:
        rows = [("task", "language", "features", "pairs", "selected" if subset else "about")]
        for item in listed:
            task, pairs = item.task, " ".join(f"{first},{second}" for first, second in item.pairs)
            counts = (str(len(task.features)), str(len(item.pairs)))
            about = pairs if subset else squeeze(task.description, 70)
            rows.append((squeeze(task.name, 60), squeeze(task.language, 20), *counts, about))
        say("\n".join(table(rows)))
        features = count(sum(len(item.task.features) for item in listed), "feature")
        total = count(sum(len(item.pairs) for item in listed), "pair")
        say(f"\n{count(len(listed), 'task')}, {features}, {total}")
        if not root and not any(item.task.registered for item in listed):
            say(f"Add CooperBench's with: {FETCH}")
    elif not problems:
        progress(f"There is no task in {subset or root}.")
    for problem in problems.values():
        complain(problem)
    if problems:
        raise Exit(1)


@app.command(cls=Command)
def show(
    task: options.Task,
    specs: Annotated[bool, Option("--specs", help="Print each feature's spec in full.")] = False,
    features: Annotated[
        str | None, Option(metavar="1,2", help="Print the specs of these features only.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Describe a task and its features. Nothing of the hidden tests or the solutions is shown."""
    from pairlab_tui.task_text import task_facts

    found = find_task(task)
    chosen = found.choose(options.parse_features(features) if features is not None else list(found.features))
    written = [feature.spec() for feature in chosen]
    in_full = specs or features is not None
    if json:
        listed = [spec.model_dump(exclude=None if in_full else {"text"}) for spec in written]
        say_json(_as_json(found) | {"test_command": found.visible_test_command, "specs": listed})
        return
    facts = [("Task", found.name), *task_facts(found).items(), ("Folder", str(found.folder))]
    say("\n".join(table([(label, clean_line(value)) for label, value in facts])) + "\n")
    for spec in written:
        title = clean_line(spec.title)
        say(
            f"=== Feature {spec.feature}: {title}\n\n{spec.text}\n"
            if in_full
            else f"{spec.feature:>3}  {title}"
        )


@app.command(cls=Command)
def conflicts(task: options.Task, json: options.Json = False) -> None:
    """Show which pairs of reference solutions conflict. No test is run."""
    from pairlab.authoring.conflicts import reference_merges
    from pairlab_tui.task_text import conflict_lines

    found = find_task(task)
    merges = reference_merges(found, progress)
    if json:
        say_json({"task": found.name, "pairs": [merge.model_dump(mode="json") for merge in merges]})
    else:
        say("\n".join(conflict_lines(found, merges)))


@app.command(cls=Command)
def check(
    task: options.Task,
    features: Annotated[
        str | None, Option(metavar="1,2", help="The features to check.  [default: all]")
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
    from pairlab_tui.cli.confirm import with_a_sandbox
    from pairlab_tui.cli.signals import run_until_signalled

    loaded = find_task(task)
    ids = None if features is None else options.parse_features(features)

    def attempt(sandbox: str | None) -> TaskCheck:
        work = check_task(loaded, ids, sandbox=sandbox, image=image, repeat=repeat, tell=progress)
        return run_until_signalled(work)

    result = with_a_sandbox(attempt, sandbox)
    if json:
        say_json({"task": loaded.name, **_check_as_json(result, output)})
    else:
        _print_check(loaded.name, result, output)
    if result.defects:
        raise Exit(1)


@app.command(cls=Command)
def new(
    repo: Annotated[str, Argument(metavar="REPO", help="A git repository's folder or URL.")],
    changes: Annotated[
        list[str],
        Argument(metavar="CHANGE...", help="For each feature: a commit, a branch, or a range FROM..TO."),
    ],
    out: Annotated[str, Option(metavar="DIR", help="The task's folder, which must be new.")],
    base: Annotated[
        str | None,
        Option(
            metavar="COMMIT",
            help="The commit at which seats start.  [default: the last commit before them all]",
        ),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The task's name.  [default: its folder's]")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", help="The task's language.  [default: guessed]")
    ] = None,
    setup: Annotated[
        str | None,
        Option(
            metavar="COMMAND", help="What to run once, with the network; '' for none.  [default: guessed]"
        ),
    ] = None,
    test_command: Annotated[
        str | None, Option(metavar="COMMAND", help="What runs the tests.  [default: guessed]")
    ] = None,
    junit: Annotated[
        str | None, Option(metavar="GLOB", help="Where the test command writes JUnit XML.")
    ] = None,
    test_path: Annotated[
        list[str] | None,
        Option(
            metavar="PATH", help="A file or folder of tests whose name does not show it. Repeat it for more."
        ),
    ] = None,
    source_path: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A file or folder of source that looks like tests. Repeat it for more."),
    ] = None,
    image: Annotated[
        str | None, Option(metavar="NAME", help="The task's Docker image.  [default: guessed]")
    ] = None,
    sandbox: options.Sandbox = None,
    repeat: Repeat = 2,
    no_check: Annotated[bool, Option("--no-check", help="Write the task, and run no tests.")] = False,
    output: ShowOutput = False,
    json: options.Json = False,
) -> None:
    """Make a task from a git repository's commits or branches.

    It then checks the task, and shows which pairs conflict. It exits 1 if it finds a defect.
    """
    from pairlab.authoring.conflicts import reference_merges
    from pairlab.authoring.draft import DraftOptions, check_draft, draft_task
    from pairlab_tui.cli.confirm import with_a_sandbox
    from pairlab_tui.cli.signals import run_until_signalled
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
        result = None if no_check else with_a_sandbox(attempt, sandbox)
        merges = reference_merges(task, progress)
    except PairlabError:
        progress(f"The task is kept. Once the error below is fixed, run: {check_again}")
        raise
    if json:
        say_json(
            {"task": task.name, "folder": str(task.folder), "base": draft.base}
            | (_check_as_json(result, output) if result else {"ok": None})
            | {"pairs": [merge.model_dump(mode="json") for merge in merges]}
        )
    else:
        say("\n".join(["", *conflict_lines(task, merges), ""]))
        if result:
            _print_check(task.name, result, output)
        say(f"Each feature.md is a draft: edit it to say all that its tests ask. Then run: {check_again}")
    if result and result.defects:
        raise Exit(1)


def _as_json(task: Task) -> dict[str, object]:
    return {
        "name": task.name,
        "features": len(task.features),
        "pairs": len(task.pairs),
        "language": task.language,
        "description": task.description,
        "folder": str(task.folder),
        "revision": task.revision,
        "image": task.image,
        "network": task.network,
        "tests_network": task.network or task.tests_network,
        "missing": missing_here(task),
    }


def _check_as_json(result: TaskCheck, with_output: bool) -> dict[str, object]:
    return {
        "ok": not result.defects,
        "defects": [
            {"feature": defect.feature, "problem": defect.problem}
            | ({"output": defect.output} if with_output else {})
            for defect in result.defects
        ],
        "features": result.features,
        "combined": result.has_combined,
        "sandbox": result.sandbox,
    }


def _print_check(name: str, result: TaskCheck, with_output: bool) -> None:
    for defect in result.defects:
        say(defect.problem if defect.feature is None else f"feature {defect.feature}: {defect.problem}")
        if with_output and defect.output:
            say(f"\n{defect.output.rstrip()}\n")
    if not result.defects:
        checked = len(result.features)
        say(f"{name} is sound: {count(checked, 'feature')} checked (sandbox: {result.sandbox}).")
        if not result.has_combined and checked > 1:
            say("It has no combined.patch, so nothing shows that the features can all work together.")
    elif not with_output and any(defect.output for defect in result.defects):
        progress("To see what the tests printed, pass --output.")
