"""Work that was set aside or left out, where the record shows that a failing feature needed it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, short_list
from pairlab.diagnosis.history import History
from pairlab.diagnosis.work import work_of
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.record.verdict import FeatureResult
from pairlab.symbols.parse import language_of, outline_at
from pairlab.symbols.references import reaches
from pairlab.vcs.search import search
from pairlab.vcs.unlisted_files import is_code

_MOST_PATHS_TRACED = 20
_MOST_FILES_READ = 50
# Only the name of what is missing counts: a failure also names the hidden test's file, and a seat's own
# test often has that very path.
_MISSING_FILE = re.compile(
    r"""(?:No\ module\ named | [Cc]annot\ find\ (?:module|package) | Could\ not\ resolve
         | Failed\ to\ load\ url | No\ such\ file\ or\ directory: | no\ such\ file\ or\ directory,\ \w+
         | couldn't\ read | provides\ package | file\ not\ found\ for\ module
        )\ ['"`]?([\w./@+-]+)
      | cannot\ import\ name\ '\w+'\ from\ '[\w.]+'\ \(([\w./@+-]+)\)
      | (?<![\w./@+-])([\w./@+-]+)['"`]?:\ [Nn]o\ such\ file
      | package\ ([\w./-]+)\ is\ not\ in""",
    re.VERBOSE,
)
_MISSING_MEMBER = re.compile(r"cannot import name '(\w+)' from '([\w.]+)'")
_MISSING_NAME = re.compile(r"fixture '(\w+)' not found|undefined: (?:\w+\.)?(\w+)|cannot find \w+ `(\w+)`")


def set_aside(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for result in failed_alone(history):
        paths = history.verdict.merge.set_aside.get(result.seat, ())
        runs = (item.run for item in history.state.tested if item.feature == result.feature)
        shown = next(
            ((run.passes_with, "and it passes with that change") for run in runs if run.passes_with), None
        )
        if need := shown or (paths and _need(history, result, paths, suspects=())):
            needed, proof = need
            edits = [edit.seq for edit in history.edits_by(result.seat) if set(edit.paths) & set(needed)]
            text = f"{result.seat}'s change to {short_list(needed)} was set aside as a change to tests"
            yield _finding("set_aside", history, result, f"{text}, {proof}.", needed, edits)


def left_out(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for result in failed_alone(history):
        why = {file.path: file.why for file in history.state.seats[result.seat].left_out}
        # What a test run dropped is not the work of a seat that did nothing.
        suspects = [path for path in why if is_code(path) or _words_naming(history, result.seat, path)]
        if why and (need := _need(history, result, list(why), suspects)):
            needed, proof = need
            notices = [
                event.seq
                for event in history.events
                if isinstance(event, ev.Notice) and event.seat == result.seat
                if any(file.path in needed for file in event.left_out or ())
            ]
            text = f"{result.seat}'s change to {short_list(needed)} was left out ({why[needed[0]]})"
            yield _finding("left_out", history, result, f"{text}, {proof}.", needed, notices)


def failed_alone(history: History) -> list[FeatureResult]:
    """The features that fail, and are not known to pass on their own seat's work."""
    return [
        result
        for result in history.verdict.features
        if False in (result.alone, result.merged) and not (result.alone or result.merged)
    ]


def _finding(
    kind: str, history: History, result: FeatureResult, text: str, paths: Sequence[str], seqs: list[int]
) -> Finding:
    runs = [item.seq for item in history.state.tested if item.feature == result.feature]
    at = (seqs or runs or [history.state.seq])[0]
    text = f"Feature {result.feature} fails because {text}"
    return found(kind, result.seat, text, at, *runs[:1], paths=tuple(paths), decisive=True)


def _need(
    history: History, result: FeatureResult, paths: Sequence[str], suspects: Sequence[str]
) -> tuple[Sequence[str], str] | None:
    """Those of the paths that the feature needed, and what shows it.

    `suspects` are taken to be needed if nothing else is left of the seat's work.
    """
    runs = [item.run for item in history.state.tested if item.feature == result.feature]
    output = "\n".join(text for run in runs for text in (run.output, *(case.detail for case in run.cases)))
    missing = {"".join(groups) for groups in _MISSING_FILE.findall(output)}
    missing |= {f"{package}.{name}" for name, package in _MISSING_MEMBER.findall(output)}
    if needed := [path for path in paths if any(_names(name, path) for name in missing)]:
        return needed, "and its tests cannot find it"
    traced = sorted(paths, key=is_test_file)[:_MOST_PATHS_TRACED]
    for name in sorted({"".join(groups) for groups in _MISSING_NAME.findall(output)}):
        if needed := [path for path in traced if _defines(history, result.seat, path, name)]:
            return needed, f"and its tests cannot find {name}"
    for path in traced:
        if user := _importer(history, result.seat, path):
            return [path], f"and {user} imports it"
    work = work_of(history, result.seat)
    aside = history.verdict.merge.set_aside.get(result.seat, ())
    is_all = work is not None and set(work) <= set(aside) and history.state.base == history.first_base
    return (suspects, "and nothing is left of that seat's work") if suspects and is_all else None


def _names(missing: str, path: str) -> bool:
    """Whether a missing file, module or package is the one at this path, or a folder that holds it."""
    missing = re.sub(r"^(\.+/)+", "", missing).rstrip(".")
    module = re.sub(r"/(__init__|index|mod)$", "", posixpath.splitext(path.rstrip("/"))[0])
    if f"/{missing}".endswith((f"/{path}", f"/{module}")) or f"/{path}".endswith(f"/{missing}"):
        return True
    if path.endswith("/"):
        return f"/{path}" in f"/{missing.replace('.', '/')}/"
    if path.endswith(".go"):
        return f"/{missing}".endswith(f"/{posixpath.dirname(path)}")
    written = missing.replace(".", "/") if path.endswith(".py") else posixpath.splitext(missing)[0]
    is_in_package = not is_test_file(path) and f"/{written}/" in f"/{module}"
    return is_code(path) and (f"/{module}".endswith(f"/{written}") or is_in_package)


def _defines(history: History, seat: str, path: str, name: str) -> bool:
    if path in history.verdict.merge.set_aside.get(seat, ()):
        tree = history.state.seats[seat].tree
        return bool(history.store and outline_at(history.store, tree, path).named(name))
    # No tree holds a file that was left out, but the command that wrote it may.
    definition = re.compile(rf"\b(def|class|func|fn|type|struct|const|var) {name}\b")
    return is_code(path) and any(map(definition.search, _words_naming(history, seat, path)))


def _importer(history: History, seat: str, path: str) -> str | None:
    """A source file of the seat's that imports the file."""
    store, tree = history.store, history.state.seats[seat].tree
    language = language_of(path)
    # Go imports a package and not a file, and never with its tests.
    if store is None or language is None or path.endswith("_test.go"):
        return None
    module = re.sub(r"/(__init__|index|mod)$", "", posixpath.splitext(path)[0])
    word = posixpath.basename(posixpath.dirname(path) if language == "go" else module)
    aside = history.verdict.merge.set_aside.get(seat, ())
    users = dict.fromkeys(hit.path for hit in search(store, tree, word) if language_of(hit.path) == language)
    sources = [user for user in users if user != path and user not in aside and not is_test_file(user)]
    for user in sources[:_MOST_FILES_READ]:
        for used in outline_at(store, tree, user).imports:
            member = f"{used.module}{'' if used.module.endswith('.') else '.'}{used.name}"
            modules = (used.module, member) if used.name and language == "python" else (used.module,)
            if any(reaches(user, name, path, directly=True) for name in modules):
                return user
    return None


def _words_naming(history: History, seat: str, path: str) -> list[str]:
    """The arguments of the seat's actions that name the file."""
    name = posixpath.basename(path.rstrip("/"))
    actions = history.actions_run_by(seat)
    return [text for action in actions for text in map(str, action.args.values()) if name in text]
