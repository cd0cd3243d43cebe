"""The sandbox classes by kind, loaded from the table in `pairlab.sandbox_kinds`."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping

from pairlab.sandbox.base import Obstacle as Obstacle
from pairlab.sandbox.base import Sandbox
from pairlab.sandbox_kinds import SANDBOX_CLASSES, SandboxKind

SANDBOXES: Mapping[SandboxKind, type[Sandbox]] = {
    kind: pkgutil.resolve_name(name) for kind, name in SANDBOX_CLASSES.items()
}
ISOLATING = {kind: sandbox for kind, sandbox in SANDBOXES.items() if sandbox.isolates}
