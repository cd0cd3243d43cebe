"""The command that judges patches, or sessions again."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab_tui.cli import completing, options
from pairlab_tui.cli.output import progress, say, say_json

if TYPE_CHECKING:
    from pairlab.launch.judge_again import JudgeOptions


def judge(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="TASK|SESSION|DIR",
            help="With --patch, a task. Without, a session or a folder of sessions.",
        ),
    ],
    patch: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A diff against the base. Give one for each feature, or one for them all."
        ),
    ] = None,
    features: Annotated[
        str | None, typer.Option(metavar="1,2", help="The patches' features, in order.  [default: 1,2]")
    ] = None,
    rules: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"{options.RULES_HELP}  [default: a session's own, or strict]",
            autocompletion=completing.rules,
        ),
    ] = None,
    resolver: options.Resolver = None,
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    merge_only: Annotated[bool, typer.Option("--merge-only", help="Merge, and run no tests.")] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Judge again, even where a verdict is saved.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Judge patches, or saved sessions under other rules. It merges the work and runs the hidden tests."""
    from pairlab.launch.judge_again import JudgeOptions
    from pairlab_tui.cli.rejudging import judge_sessions

    request = JudgeOptions(
        rules=rules, resolver=resolver, sandbox=sandbox, image=image, merge_only=merge_only, again=again
    )
    if patch:
        _judge_patches(subject, "1,2" if features is None else features, patch, request, as_json=json)
    else:
        judge_sessions(subject, request, has_features=features is not None, as_json=json)


def _judge_patches(
    name: str, features: str, patches: list[Path], request: JudgeOptions, *, as_json: bool
) -> None:
    from pairlab.launch.judge_patches import judge_patches
    from pairlab.record.events import Tested
    from pairlab.record.log import is_session
    from pairlab.record.summary import summarise_verdict
    from pairlab.record.verdict import Verdict
    from pairlab.tasks.find import find_task
    from pairlab_tui.cli.consent import with_a_sandbox
    from pairlab_tui.cli.later_verdicts import merge_report
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.rejudging import tell_tested
    from pairlab_tui.cli.telling import verdict_report

    if is_session(typed_path(name)):
        raise InputError(f"{name} is a session, which has its own work; drop --patch, or name a task")
    task, feature_ids = find_task(name), options.parse_features(features)
    tested: list[Tested] = []

    def on_tested(item: Tested) -> None:
        tested.append(item)
        tell_tested(item)

    def attempt(sandbox: str | None) -> Verdict:
        work = judge_patches(
            task,
            feature_ids,
            patches,
            rules="strict" if request.rules is None else request.rules,
            resolver=request.resolver,
            sandbox=sandbox,
            image=request.image,
            merge_only=request.merge_only,
            tell=progress,
            on_tested=on_tested,
        )
        return run_until_signalled(work)

    verdict = with_a_sandbox(attempt, request.sandbox)
    if as_json:
        say_json(summarise_verdict(task.name, verdict, tested))
    else:
        say(merge_report(verdict) if request.merge_only else verdict_report(verdict, tested))
    if verdict.outcome == "error":
        raise typer.Exit(1)
