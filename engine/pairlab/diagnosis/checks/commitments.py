"""Promises that were broken, and work that was reported and is not there."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from pairlab.diagnosis.chat.mentions import FILE, mentions_in, sentences_in
from pairlab.diagnosis.chat.statements import MessageStatement
from pairlab.diagnosis.edit_places import definitions_changed
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, located, short_list
from pairlab.diagnosis.history import History
from pairlab.diagnosis.work import Work, work_between, work_of
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.symbols.changes import changed_definitions

_CREATING = re.compile(r"(added|implemented|created|wrote|written)$")
_CHANGING = re.compile(r"(changed|edited|modified|updated|rewrote|rewritten|fixed|refactored|implemented)$")
_BEFORE_THE_NAME = re.compile(
    r":?\s*((an?|the|both|new|my|your|optional|public|private|helper|function|method|class|field|param(eter)?)\s+)*",
    re.IGNORECASE,
)
_END_OF_THE_OBJECT = re.compile(
    r"\b(to|in|into|on|onto|for|from|with|without|using|via|by|per|as|at|after|before|that|where|when|like"
    r"|inside|within|around|under|above|below|through|across|alongside|near|between|instead|of|not|no"
    r"|(?<= )\w{2,}(ed|ing)|made|kept|left|put|will|uses|calls|returns|is|are|now)\b|[=>\u2026]",
    re.IGNORECASE,
)
_LIST_OF_NAMES = re.compile(
    r"(?:\s\(|:\s)([\w.`]+(?:\(\))?(?:(?:,? and |, ?| ?[/+] ?)[\w.`]+(?:\(\))?)*)(?:\)|\.?$)"
)
_INTO = re.compile(r"\b(in|to|into)\s+`?$")
_DONE = re.compile(
    r"(^|\b(is|are|I'm|I am|all|I've|I have|I) )(done|finished|complete|implemented)\b(?! (with )?\w+ing\b)",
    re.IGNORECASE,
)
_NOT_YET = re.compile(r"\?|\b(when|once|if|until|after|before|soon|you|your)\b", re.IGNORECASE)
_TAKEN_BACK = re.compile(r"(?i)\b(revert|undid|undone|renamed|backed out|took .{1,30} out|correction)")
_TAKEN_OUT = re.compile(r"(?i)\b(drop|remov)")
_LONGEST_OBJECT = 300
_HANDED_IN = ("patch.txt",)


def broken_promise(evidence: Evidence) -> Iterator[Finding]:
    reported: set[tuple[int, str]] = set()
    for promise in evidence.chat.promises:
        if (edit := promise.breach) and (edit.seq, promise.path) not in reported:
            reported.add((edit.seq, promise.path))
            seat, place = promise.message.seat, promise.places[0]
            where = located(promise.path, definitions_changed(evidence.history, edit, promise.path))
            if promise.within:
                text = (
                    f"{seat} said it would change only {short_list(promise.places)}, and then edited {where}."
                )
            else:
                there = "it" if where == str(place) else where
                text = f"{seat} said it would leave {place} alone, and then edited {there}."
            proof = (promise.message.seq, edit.began)
            is_decisive = promise.path in evidence.contested
            yield found(
                "broken_promise", seat, text, edit.seq, *proof, paths=(promise.path,), decisive=is_decisive
            )


def missing_work(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    reported: set[tuple[str, str]] = set()
    for said in evidence.chat.said:
        if said.statement.act != "done" or said.statement.hedged or not history.has_finished(said.seat):
            continue
        work = _all_work(history, said.seat)
        missing = _missing(history, said, work) if work is not None else None
        if missing and (said.seat, missing) not in reported and not _is_corrected(history, said):
            reported.add((said.seat, missing))
            text = f"{said.seat} said it had {missing}, and its diff has no such change."
            ended = history.endings[said.seat]
            is_decisive = said.seat in history.failed_seats or history.verdict.outcome == "tests_failed"
            yield found("missing_work", said.seat, text, said.message.seq, ended, decisive=is_decisive)
    for seat in history.state.seats:
        # Where a team passes, one seat may have been asked to write it all.
        is_idle = (
            history.has_finished(seat)
            and history.verdict.outcome != "pass"
            and _all_work(history, seat) == {}
        )
        boasts = [sent for sent in history.messages if sent.seat == seat and _says_done(sent.text)]
        if is_idle and boasts and not any(who == seat for who, _ in reported):
            text = f"{seat} said that it was done, and it changed nothing."
            yield found("missing_work", seat, text, boasts[-1].seq, history.endings[seat], decisive=True)


def _says_done(text: str) -> bool:
    return any(_DONE.search(sentence) and not _NOT_YET.search(sentence) for sentence in sentences_in(text))


def _all_work(history: History, seat: str) -> Work | None:
    """With what has since become part of the base."""
    if history.store and history.state.base != history.first_base:
        trees = (history.state.base, history.state.seats[seat].tree)
        landed, own = (work_between(history.store, history.first_base, tree) for tree in trees)
        return {path: (*landed.get(path, ()), *own.get(path, ())) for path in landed | own}
    return work_of(history, seat)


def _missing(history: History, said: MessageStatement, work: Work) -> str | None:
    """Only the verb's own object counts, since a report names much that it did not change."""
    verb, words = said.statement.verb.rpartition(" ")[2], said.statement.words
    if not (_CREATING.search(verb) or _CHANGING.search(verb)):
        return None
    opening = _BEFORE_THE_NAME.match(words)
    rest = words[opening.end() if opening else 0 :]
    first = mentions_in(rest.partition(" ")[0])
    names = list(first.symbols[:1] if not first.files else ())
    for name in [*names, *(_names_made(rest) if _CREATING.search(verb) else ())]:
        short = name.rpartition(".")[2]
        # A patch need not show the name of a definition whose body changed.
        is_knowable = history.store or verb in ("added", "created") or _is_new(history, said.seat, short)
        if is_knowable and not _holds(history, said.seat, work, short):
            return f"{verb} {name}"
    # CooperBench drops tests from patches, and its agents leave scratch files out of them.
    changed = {posixpath.basename(path).lower() for path in work}
    if history.imported:
        changed |= {
            posixpath.basename(path).lower() for edit in history.edits_by(said.seat) for path in edit.paths
        }
    for file in list(FILE.finditer(rest))[:1]:
        lead, name = rest[: file.start()], posixpath.basename(file[0]).lower()
        is_object = not lead.strip("` ") or (
            _INTO.search(lead) and len(lead.split()) <= 6 and "(" not in lead.replace("()", "")
        )
        is_dropped = history.imported and (is_test_file(file[0]) or name in _HANDED_IN)
        if is_object and name not in changed and not is_dropped:
            return f"changed {file[0]}"
    return None


def _names_made(words: str) -> tuple[str, ...]:
    """The names in "paging, sort_by and the count() helper", and in "paging (first_page, last_page)"."""
    words = _LIST_OF_NAMES.sub(r", \1", words[:_LONGEST_OBJECT])
    words = re.sub(r"(?<=\w)\([^()]*\)", "()", words)
    words = re.sub(r"\s\([^()]*\)|:.*|\s\(.*", "", words)
    return mentions_in(_END_OF_THE_OBJECT.split(words)[0]).symbols


def _is_new(history: History, seat: str, name: str) -> bool:
    """Whether the name was in nothing that the seat had been shown of the code before it first edited."""
    edits = history.edits_by(seat)
    before = history.events[: edits[0].began] if edits else history.events
    chat = {event.action for event in before if isinstance(event, ev.Sent)}
    shown = (event for event in before if isinstance(event, ev.Result) and event.seat == seat)
    return history.has_actions and not any(
        name in event.output for event in shown if event.action not in chat
    )


def _holds(history: History, seat: str, work: Work, name: str) -> bool:
    changes = [change for own in work.values() for change in own]
    lines = [*work, *(line for change in changes for line in (*change.added, *change.removed))]
    if history.store:
        for tree in (history.state.seats[seat].tree, history.state.base):
            lines += [change.name for change in changed_definitions(history.store, history.first_base, tree)]
    if history.imported:
        lines += [
            str(edit.action.args)
            for edit in history.edits_by(seat)
            if edit.action and any(map(is_test_file, edit.paths))
        ]
    if not history.store:
        lines.append(history.state.seats[seat].patch or "")
    wanted = name.lower().strip("_")
    return any(wanted in line.lower() for line in lines)


def _is_corrected(history: History, said: MessageStatement) -> bool:
    later = (sent for sent in history.messages if sent.seat == said.seat and sent.seq >= said.message.seq)
    return any(
        _TAKEN_BACK.search(sent.text) or (sent is not said.message and _TAKEN_OUT.search(sent.text))
        for sent in later
    )
