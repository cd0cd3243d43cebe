"""The table of sandboxes. It names their classes, so that help and settings need not import them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

SANDBOX_CLASSES = {
    "docker": "pairlab.sandbox.docker:DockerSandbox",
    "bubblewrap": "pairlab.sandbox.bubblewrap:BubblewrapSandbox",
    "none": "pairlab.sandbox.host:HostSandbox",
}
"""`auto` tries those that isolate, in this order."""

SANDBOX_CHOICES = ("auto", *SANDBOX_CLASSES)
SANDBOX_HELP = f"Where commands and tests run: {', '.join(SANDBOX_CHOICES[:-1])} or {SANDBOX_CHOICES[-1]}."

if TYPE_CHECKING:
    SandboxKind = str
else:
    SandboxKind = Literal[tuple(SANDBOX_CLASSES)]
