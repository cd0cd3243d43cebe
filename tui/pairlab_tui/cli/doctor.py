"""`pairlab doctor`: checks this machine."""

from __future__ import annotations

import dataclasses

import typer

from pairlab.launch.doctor import check_machine
from pairlab.sandbox.kinds import ISOLATING
from pairlab_tui.cli import options
from pairlab_tui.cli.output import say, say_json
from pairlab_tui.cli.signals import run_until_signalled

_MARKS = {"ok": "✓", "missing": "–", "broken": "✗"}


def doctor(json: options.Json = False) -> None:
    """Check git, the sandboxes and model keys. It says how to get what is missing."""
    checks = run_until_signalled(check_machine())
    is_usable = all(check.status != "broken" for check in checks)
    if json:
        say_json({"ok": is_usable, "checks": [dataclasses.asdict(check) for check in checks]})
    else:
        for check in checks:
            say(f"{_MARKS[check.status]} {check.name:<11} {check.detail}")
            if check.fix:
                say(f"{'':<14}→ {check.fix}")
        if not any(check.name in ISOLATING and check.status == "ok" for check in checks):
            say("\nThe demo runs with no sandbox. Models and other people's tasks need --sandbox none.")
    raise typer.Exit(0 if is_usable else 1)
