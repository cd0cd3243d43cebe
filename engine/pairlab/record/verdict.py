"""What the judge found: the merge, each run of tests, and the outcome."""

from __future__ import annotations

from typing import Literal

from pairlab.data import Data
from pairlab.record.settings import TreeId

Outcome = Literal["pass", "conflict", "tests_failed", "patch_rejected", "error", "unfinished"]
MergeStatus = Literal["clean", "conflict", "identical", "none"]
CaseStatus = Literal["passed", "failed", "error", "skipped"]
Way = Literal["union", "resolver", "first_seat", "repair"]


class Tally(Data):
    """Tests counted by result. Errors count as failed."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    def __str__(self) -> str:
        counts = [f"{count} {name}" for name, count in self if count]
        return ", ".join(counts) or "no tests ran"


class Case(Data):
    name: str
    status: CaseStatus
    detail: str = ""


class SuiteRun(Data):
    """One feature's hidden tests, run once."""

    passed: bool
    exit_code: int | None
    timed_out: bool = False
    duration: float = 0
    tally: Tally = Tally()
    cases: tuple[Case, ...] = ()
    output: str = ""
    missing: tuple[str, ...] | None = None
    """The required tests that neither passed nor failed. None if that was not looked into."""
    adapted: tuple[str, ...] = ()
    """The set-aside files in which this run had the seats' edits that follow the source."""
    passes_with: tuple[str, ...] = ()
    """For a seat's work that fails alone: set-aside files with whose changes another run passed."""
    has_results: bool = True
    """False if no runner finished, as when a toolchain is missing or the code under test ends the process."""
    failed_before: tuple[str, ...] = ()
    """With no hidden tests, the failing tests that are not held against the work."""
    proves_nothing: bool = False
    """It passes only because there was no test to fail."""

    @property
    def failures(self) -> tuple[Case, ...]:
        excused = set(self.failed_before)
        return tuple(
            one for one in self.cases if one.status in ("failed", "error") and one.name not in excused
        )

    @property
    def missing_unexplained(self) -> tuple[str, ...]:
        """What to show as missing. An error, as in the build, already says why tests did not run."""
        return () if any(case.status == "error" for case in self.cases) else self.missing or ()

    @property
    def counts(self) -> str:
        """Such as "3 passed, 2 missing". A required test that was skipped is counted as missing alone."""
        missing = self.missing_unexplained
        names = set(missing)
        skipped = sum(case.status == "skipped" and case.name in names for case in self.cases)
        before = min(len(self.failed_before), self.tally.failed)
        left = {"skipped": self.tally.skipped - skipped, "failed": self.tally.failed - before}
        counts = str(self.tally.model_copy(update=left)) + (f", {before:,} failed before" if before else "")
        return f"{counts}, {len(missing):,} missing" if missing else counts


class Clash(Data):
    path: str
    lines: dict[str, tuple[tuple[int, int], ...]] = {}
    """For each seat, the first and last line of each clashing stretch in that seat's own copy."""


class Merge(Data):
    status: MergeStatus
    clashes: tuple[Clash, ...] = ()
    tree: TreeId | None = None
    """The merged work, with git's markers where it conflicts."""
    set_aside: dict[str, tuple[str, ...]] = {}
    """For each seat, its changes to tests and their configuration, which were not merged."""
    auto_mends: bool | None = None
    """In a forecast of a conflict, whether `--repair auto` can merge the text. No test was run for this."""

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(clash.path for clash in self.clashes)


class LeftOutFile(Data):
    """A change in a seat's workspace that no snapshot holds."""

    path: str
    """A folder, ending in a slash, stands for a flood of files in it."""
    why: str


class FeatureResult(Data):
    """Whether a feature's hidden tests passed. None means that they were not run."""

    feature: int
    seat: str
    alone: bool | None = None
    merged: bool | None = None


class Rescue(Data):
    """One try at passing with work that does not merge."""

    way: Way
    passed: bool = False
    by: str | None = None
    """The seat whose work was tested alone, the resolver, or who repaired."""
    tree: TreeId | None = None
    """What was tested in place of the merge, if anything could be."""
    obstacle: str = ""
    caveat: str = ""
    """What could not be checked of a repair."""
    cost: float | None = None
    """None for a session's own repairer, which is a seat and has its cost as one."""
    session: str | None = None
    """Under `pairlab judge`, the name of the folder in `repairs_folder()` where a repairer worked."""


class Verdict(Data):
    outcome: Outcome
    rules: str
    merge: Merge = Merge(status="none")
    features: tuple[FeatureResult, ...] = ()
    reason: str = ""
    """For `error` and `patch_rejected`, what went wrong. For `tests_failed`, a doubt about the task."""
    rescues: tuple[Rescue, ...] = ()
    protocols: tuple[str, ...] = ()
    """What the team worked under. It is empty for patches."""
    repair: tuple[str, ...] = ()
    """The repairs that were asked for, whether or not one was needed."""
    hidden_tests: bool = True
    """False where the repository's own tests and the seats' decided."""
    checked: bool = True
    """False where there was no test that could tell good work from bad."""
    caveats: tuple[str, ...] = ()
    """With no hidden tests, sentences on what the tests that ran leave open."""
    idle: tuple[str, ...] = ()
    """With no hidden tests, the seats that fail because they changed nothing."""

    @property
    def repaired(self) -> Rescue | None:
        """The repair that finished the merge, whether or not that then passed."""
        return next((rescue for rescue in self.rescues if rescue.way == "repair" and rescue.tree), None)

    @property
    def repaired_by(self) -> str | None:
        """Who repaired the merge, where the team passes only for that."""
        return self.rescue.by if self.rescue and self.rescue.way == "repair" else None

    def without_repair(self) -> Verdict:
        """The verdict on the team's own work, as if no repair had been asked for."""
        own: dict[str, object] = {"rescues": tuple(one for one in self.rescues if one.way != "repair")}
        if self.repaired and self.outcome != "error":
            features = tuple(result.model_copy(update={"merged": None}) for result in self.features)
            own |= {"outcome": "conflict", "features": features}
        return self.model_copy(update={**own, "repair": ()})

    @property
    def rescue(self) -> Rescue | None:
        """The try that made this a pass."""
        return next((rescue for rescue in self.rescues if rescue.passed), None)
