"""The commands that fetch, list and describe tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from pairlab.errors import InputError
from pairlab_tui.cli import authoring, helping, options
from pairlab_tui.cli.output import complain, progress, say, say_json

if TYPE_CHECKING:
    from pairlab.tasks.model import Task

app = Typer(name="tasks", help="List, fetch, check and make tasks.", cls=helping.Group, rich_markup_mode=None)


@app.command(cls=helping.Command)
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
    from pairlab.config import path_from_variable
    from pairlab.tasks.cooperbench.fetch import fetch_dataset
    from pairlab.text.wording import count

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


@app.command("list", cls=helping.Command)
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
    from pairlab.files import typed_path
    from pairlab.tasks.cooperbench.dataset import FETCH, dataset_in
    from pairlab.tasks.cooperbench.subsets import SubsetEntry, select_pairs
    from pairlab.tasks.find import named_tasks, tasks_in
    from pairlab.text.clean import squeeze
    from pairlab.text.wording import count
    from pairlab_tui.cli.telling import table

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
        say_json({"tasks": entries, "problems": [{"task": k, "problem": v} for k, v in problems.items()]})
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


@app.command(cls=helping.Command)
def show(
    task: options.Task,
    specs: Annotated[bool, Option("--specs", help="Print each feature's spec in full.")] = False,
    features: Annotated[
        str | None, Option(metavar="1,2", help="Print the specs of these features only.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Describe a task and its features. Nothing of the hidden tests or the solutions is shown."""
    from pairlab.tasks.find import find_task
    from pairlab.text.clean import clean_line
    from pairlab_tui.cli.telling import table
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


@app.command(cls=helping.Command)
def conflicts(task: options.Task, json: options.Json = False) -> None:
    """Show which pairs of reference solutions conflict. No test is run."""
    from pairlab.authoring.conflicts import reference_merges
    from pairlab.tasks.find import find_task
    from pairlab_tui.task_text import conflict_lines

    found = find_task(task)
    merges = reference_merges(found, progress)
    if json:
        say_json({"task": found.name, "pairs": [merge.model_dump(mode="json") for merge in merges]})
    else:
        say("\n".join(conflict_lines(found, merges)))


def _as_json(task: Task) -> dict[str, object]:
    from pairlab.tasks.model import missing_here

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


app.command(cls=helping.Command)(authoring.check)
app.command(cls=helping.Command)(authoring.new)
