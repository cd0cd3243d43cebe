"""A verdict in words, for screens and exports alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pairlab.record.verdict import Outcome, Rescue, Verdict
from pairlab.text.clean import squeeze
from pairlab.text.wording import Tone, listed, plural

Escape = Callable[[str], str]
"""Makes outside text safe where it is to be shown."""


@dataclass(frozen=True, slots=True)
class Headline:
    """As a string, it is the form for a document: `Failed: merge conflict`."""

    mark: str
    result: str
    cause: str
    tone: Tone

    def __str__(self) -> str:
        return f"{self.result}: {self.cause}" if self.cause else self.result

    @property
    def banner(self) -> str:
        """The form for a terminal: `✗ FAILED: merge conflict`."""
        return f"{self.mark} {replace(self, result=self.result.upper())}"


HEADLINES: dict[Outcome, Headline] = {
    "pass": Headline("✓", "Passed", "", "good"),
    "conflict": Headline("✗", "Failed", "merge conflict", "bad"),
    "tests_failed": Headline("✗", "Failed", "hidden tests", "bad"),
    "patch_rejected": Headline("✗", "Failed", "patch rejected", "bad"),
    "error": Headline("!", "Harness error", "", "warn"),
    "unfinished": Headline("!", "Unfinished", "", "warn"),
}


_REPAIRED = Headline("✓", "Passed after repair", "", "good")


def headline_of(verdict: Verdict) -> Headline:
    headline = _REPAIRED if verdict.repaired_by else HEADLINES[verdict.outcome]
    if verdict.outcome == "tests_failed" and not verdict.hidden_tests:
        return replace(headline, cause="no work" if verdict.idle else "tests")
    if verdict.outcome == "pass" and not verdict.checked:
        return replace(headline, cause="nothing was checked", tone="warn")
    return headline


def merged_heading(verdict: Verdict) -> str:
    """What the features were tested on together, for the head of a column."""
    return "repaired" if verdict.repaired else "merged"


def explain(verdict: Verdict) -> str:
    """The whole explanation, with its files and reason, safe for a terminal."""
    files, reason = squeeze(listed(verdict.merge.files)), squeeze(verdict.reason, 1000)
    return explanation(verdict, squeeze, files=files, reason=reason)


def explanation(verdict: Verdict, quote: Escape, *, files: str = "", reason: str = "") -> str:
    """A sentence or two on how it came out. Give `files` and `reason`, made safe, unless shown apart."""
    if verdict.hidden_tests or verdict.outcome in ("error", "unfinished"):
        return _outcome(verdict, quote, files, reason)
    said = _without_hidden_tests(verdict, quote) or _outcome(verdict, quote, files, reason)
    unchecked = ["Nothing was checked."] * (not verdict.checked)
    return " ".join([said, *map(quote, verdict.caveats), *unchecked, "No hidden tests were involved."])


def _without_hidden_tests(verdict: Verdict, quote: Escape) -> str | None:
    """No test is known to be a goal's, so these do not say that a feature works."""
    is_solo = verdict.merge.status == "none"
    if verdict.outcome == "pass":
        merged = "" if is_solo else "The work merges cleanly. "
        if verdict.rescue:
            merged = f"The merge conflicted, and was repaired by {quote(verdict.rescue.by or '')}. "
            merged += f"Note that {quote(verdict.rescue.caveat)}. " if verdict.rescue.caveat else ""
        passing = "The repository's tests pass, with any that the seats wrote." if verdict.checked else ""
        return f"{merged}{passing}".strip() or "The seat made its changes."
    if verdict.outcome != "tests_failed":
        return None
    if verdict.idle:
        return f"Nothing was changed by {_seats(verdict.idle, quote)}."
    if is_solo:
        return "The tests fail."
    if alone := [*dict.fromkeys(result.seat for result in verdict.features if result.alone is False)]:
        return f"The tests fail on the work of {_seats(alone, quote)} alone, and on the merge."
    return "The tests pass on each seat's work alone, but fail once it is merged."


def _seats(names: Sequence[str], quote: Escape) -> str:
    return f"{plural(len(names), 'seat')} {quote(listed(names))}"


def _outcome(verdict: Verdict, quote: Escape, files: str, reason: str) -> str:
    is_solo, is_conflict = verdict.merge.status == "none", verdict.merge.status == "conflict"
    tries = "".join(f" {describe_try(rescue, quote)}" for rescue in verdict.rescues)
    match verdict.outcome:
        case "pass" if verdict.repaired_by:
            return f"The merge conflicted{files and f' in {files}'}.{tries}"
        case "pass" if verdict.rescue:
            trouble = "The merge conflicts" if is_conflict else "A patch does not apply"
            return (
                f"{trouble}, but every feature passes on {_tried(verdict.rescue, quote)},"
                f" which the {quote(verdict.rules)} rules count as a pass."
            )
        case "pass" if is_conflict:
            return f"The merge conflicts, but the {quote(verdict.rules)} rules count the work as a pass."
        case "pass" if is_solo:
            return "Every feature passes its hidden tests."
        case "pass":
            return "The work merges cleanly, and every feature passes its hidden tests on the merged code."
        case "conflict":
            works_alone = verdict.features and all(result.alone for result in verdict.features)
            alone = "Each feature works alone" if verdict.hidden_tests else "The tests pass on each side"
            opening = f"{alone}, but the" if works_alone else "The"
            unknown = "" if verdict.merge.files else " The record does not say where."
            return f"{opening} changes conflict{files and f' in {files}'}.{unknown}{tries}"
        case "tests_failed":
            return f"{_failure(verdict, is_solo=is_solo)} {reason}".rstrip()
        case "patch_rejected":
            cause = f": {reason.rstrip('.')}" if reason else ""
            return f"A patch could not be applied{cause}.{tries}"
        case "error":
            fault = "The harness failed, which is not the team's fault and does not count against it."
            return f"{fault} {reason}".rstrip()
    return "The session has not been judged yet." + (
        " As it stands, the merge conflicts." if is_conflict else ""
    )


def describe_try(rescue: Rescue, quote: Escape = squeeze) -> str:
    """What came of a repair, or of a rescue that failed."""
    by, obstacle = quote(rescue.by or ""), quote(rescue.obstacle.rstrip("."))
    if rescue.way != "repair":
        return f"No rescue by {_tried(rescue, quote)}: {obstacle}."
    if rescue.tree is None:
        return f"The repair by {by} did not finish the merge: {obstacle}."
    result = "and every feature passes on that" if rescue.passed else f"but {obstacle}"
    caveat = f" Note that {quote(rescue.caveat)}." if rescue.caveat else ""
    return f"It was repaired by {by}, {result}.{caveat}"


def _tried(rescue: Rescue, quote: Escape) -> str:
    by = quote(rescue.by or "")
    return {
        "union": "a union merge",
        "resolver": f"the merge as {by} resolves it",
        "first_seat": f"the work of seat {by} alone",
        "repair": f"the merge as {by} repairs it",
    }[rescue.way]


def _failure(verdict: Verdict, *, is_solo: bool) -> str:
    failed = [result for result in verdict.features if result.merged is False]
    by_merge = [str(result.feature) for result in failed if result.alone]
    anyway = [str(result.feature) for result in failed if not result.alone]
    sentences = []
    if by_merge:
        sentences.append(f"{_features(by_merge)} passed alone, but failed once the work was merged.")
    if anyway:
        is_untried_alone = any(result.alone is None for result in failed)
        where = "the hidden tests" if is_solo or is_untried_alone else "both alone and merged"
        sentences.append(f"{_features(anyway)} failed {where}.")
    return " ".join(sentences) or "The hidden tests failed."


def _features(numbers: Sequence[str]) -> str:
    return f"Feature {numbers[0]}" if len(numbers) == 1 else f"Features {listed(numbers)}"
