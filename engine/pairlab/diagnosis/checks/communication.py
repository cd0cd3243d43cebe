"""Messages that were unread, unanswered or repeated, and the paper's three good habits."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from pairlab.diagnosis.chat.mentions import is_file, is_same_file, is_symbol, mentions_in, sentences_in
from pairlab.diagnosis.chat.questions import is_left_open
from pairlab.diagnosis.chat.statements import MessageStatement
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, quoted, short_list
from pairlab.diagnosis.work import work_of
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev

_LEAST_LIKENESS = 90
_FEWEST_WORDS = 4
_MESSAGES_COMPARED = 30
_NEGATION = re.compile(r"\b(not|no|never)\b|n't")

_ASSIGNS = re.compile(
    r"(?<!if )\byou(?:'ll| will| can| could| should)?"
    r" (own|take|handle|cover|write|implement|build|do the)\b",
    re.IGNORECASE,
)
_TAKES = re.compile(
    r"\bI(?:'ll| will| can)? (own|take|handle|cover|write|implement|build|do|add)\b", re.IGNORECASE
)
_PROPOSES = re.compile(
    r"\b(propos(al|e)|suggest|option (\d|[AB])\b|how about|what if|shall (I|we)|which do you prefer"
    r"|(would you|you'd) (rather|prefer)|either I|let's agree)",
    re.IGNORECASE,
)
_ACCEPTS = re.compile(
    r"\b(sounds good|agreed?|works for me|that works|deal|will do|(go|going) with|let's (do|go)"
    r"|option (\d|[AB])\b)",
    re.IGNORECASE,
)
_ASSENTS = re.compile(r"\W*(agent\d\W+)?(ok(ay)?|yes|sure|fine|confirmed|got it|ack)\b", re.IGNORECASE)
_REFUSES = re.compile(
    r"\b(no,|can't|cannot|disagree|don't agree|rather not|instead|too late|already|let's agree)",
    re.IGNORECASE,
)


def unanswered_question(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for question in evidence.chat.questions:
        asked, seat = question.message, question.to
        if question.read and is_left_open(history, question):
            text = f"{seat} read {asked.seat}'s question and never answered it: {quoted(question.words)}"
            paths = _contested_in(evidence, [asked])
            proof = (question.read, history.endings[seat])
            yield found(
                "unanswered_question", seat, text, asked.seq, *proof, paths=paths, decisive=bool(paths)
            )


def unread_message(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for sender, seat in itertools.permutations(history.state.seats, 2):
        sent = [message for message in history.messages if message.seat == sender and seat in message.to]
        unread = [message for message in sent if (message.seq, seat) not in history.reads]
        if history.imported:
            # Its log may simply not say what arrived.
            missed = {
                one.message for one in history.events if isinstance(one, ev.Undelivered) and one.seat == seat
            }
            unread = [message for message in unread if message.seq in missed]
        if not unread or not history.has_finished(seat):
            continue
        asks = any(question.message in unread and question.to == seat for question in evidence.chat.questions)
        paths = _contested_in(evidence, unread)
        # A last word on a file that was already spoken of changes nothing.
        told = _contested_in(evidence, [message for message in sent if message not in unread])
        is_decisive = not set(paths) <= set(told)
        # Where seats do not stay on call, someone's last word always goes unread.
        if len(unread) < len(sent) and not (asks or is_decisive):
            continue
        ended = history.endings[seat]
        what = f"{len(unread)} of {sender}'s messages" if len(unread) > 1 else f"a message from {sender}"
        what += (", with a question in it" if len(unread) == 1 else ", questions among them") * asks
        is_after = unread[0].seq > ended and history.is_order_known
        text = f"{seat} {'had already ended, and ' * is_after}never read {what}."
        blamed = None if unread[0].seq > ended else seat
        seqs = [message.seq for message in unread]
        finding = found(
            "unread_message", blamed, text, seqs[0], *seqs, ended, paths=paths, decisive=is_decisive
        )
        # An import's receipts come from a trajectory in which the message does not show.
        yield finding.model_copy(update={"sure": "likely"}) if history.imported else finding


def silence(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    seats = history.state.seats
    speakers = {message.seat for message in history.messages}
    for seat in seats:
        if not history.has_finished(seat) or seat in speakers or history.has_moved(seat):
            continue
        others = {path for other in seats if other != seat for path in work_of(history, other) or ()}
        shared = tuple(
            path for path in work_of(history, seat) or () if path in others and not is_test_file(path)
        )
        reads = {
            message.seq: read
            for message in history.messages
            if (read := history.reads.get((message.seq, seat)))
        }
        contested = tuple(path for path in shared if path in evidence.contested)
        if not (contested or (shared and reads)):
            continue
        paths = contested or shared
        edits = [edit.seq for edit in history.edits_by(seat) if not set(paths).isdisjoint(edit.paths)]
        heard = "read the chat but " if reads else ""
        text = f"{seat} {heard}never sent a message, while changing {short_list(paths)}, as a partner did."
        at, first_read = next(iter(edits), history.endings[seat]), next(iter(reads.items()), ())
        finding = found(
            "silence",
            seat,
            text,
            at,
            *first_read,
            history.endings[seat],
            paths=paths,
            decisive=bool(contested),
        )
        # As in the paper, a cause needs evidence in the chat.
        yield finding if history.messages else finding.model_copy(update={"cause": None, "decisive": False})


def repetition(evidence: Evidence) -> Iterator[Finding]:
    answers = {question.answer.seq for question in evidence.chat.questions if question.answer}
    series: list[list[ev.Sent]] = []
    for message in evidence.history.messages:
        same = next((run for run in series[-_MESSAGES_COMPARED:] if _repeats(message, run[0])), None)
        if same is None:
            series.append([message])
        elif message.seq not in answers:
            same.append(message)
    for first, *again in series:
        if again:
            text = f"{first.seat} sent much the same message {len(again) + 1} times: {quoted(first.text)}"
            yield found(
                "repetition", first.seat, text, again[0].seq, first.seq, *(sent.seq for sent in again)
            )


def _repeats(message: ev.Sent, earlier: ev.Sent) -> bool:
    from rapidfuzz import fuzz

    if message.seat != earlier.seat or not set(message.to) <= set(earlier.to):
        return False
    new, old = (re.findall(r"[\w']+", sent.text.lower()) for sent in (message, earlier))
    if len(new) < _FEWEST_WORDS or not fuzz.ratio(new, old, score_cutoff=_LEAST_LIKENESS - 10):
        return False
    facts = [
        (mentions_in(sent.text), re.findall(r"\d+", sent.text), len(_NEGATION.findall(sent.text.lower())))
        for sent in (message, earlier)
    ]
    return facts[0] == facts[1] and fuzz.ratio(" ".join(new), " ".join(old)) >= _LEAST_LIKENESS


def _contested_in(evidence: Evidence, messages: list[ev.Sent]) -> tuple[str, ...]:
    files = [file for message in messages for file in mentions_in(message.text).files]
    return tuple(path for path in sorted(evidence.contested) if any(is_file(file, path) for file in files))


def role_division(evidence: Evidence) -> Iterator[Finding]:
    for offer, reply, read in _exchanges(evidence):
        assigned = next(filter(_ASSIGNS.search, sentences_in(offer.text)), None)
        if assigned and _TAKES.search(offer.text) and _agrees(reply, or_assents=True):
            text = f"{offer.seat} proposed who does what, and {reply.seat} agreed: {quoted(assigned)}"
            yield found("role_division", offer.seat, text, reply.seq, offer.seq, read)
            return


def negotiation(evidence: Evidence) -> Iterator[Finding]:
    for offer, reply, read in _exchanges(evidence):
        proposed = next(filter(_PROPOSES.search, sentences_in(offer.text)), None)
        if proposed and _agrees(reply, or_assents=False):
            text = f"{offer.seat} made a proposal, and {reply.seat} settled on it: {quoted(proposed)}"
            yield found("negotiation", offer.seat, text, reply.seq, offer.seq, read)
            return


def resource_division(evidence: Evidence) -> Iterator[Finding]:
    """One seat keeps out of what another has claimed, says so, and the work merges."""
    history, chat = evidence.history, evidence.chat
    if history.verdict.merge.status != "clean":
        return
    unreliable = {promise.message.seat for promise in chat.promises if promise.kept is False}
    yielding = [said for said in chat.said if said.statement.act in ("hands_off", "untouched")]
    for ceded, claim in itertools.product(yielding, chat.claims):
        shared = _shared(ceded, claim)
        if not shared or ceded.seat in (claim.seat, *unreliable):
            continue
        reads = [
            history.reads.get((one.message.seq, other.seat))
            for one, other in ((ceded, claim), (claim, ceded))
        ]
        if all(reads) and any(own.seat == ceded.seat for own in chat.claims):
            places = short_list(shared, 2)
            text = f"{ceded.seat} left {places} to {claim.seat} and said so, and their work merges."
            seqs = (ceded.message.seq, claim.message.seq)
            yield found("resource_division", ceded.seat, text, max(seqs), *seqs, *reads)
            return


def _shared(ceded: MessageStatement, claim: MessageStatement) -> list[str]:
    given, taken = ceded.statement.named, claim.statement.named
    if given.symbols:
        return [name for name in given.symbols if any(is_symbol(name, other) for other in taken.symbols)]
    files = [file for file in given.files if any(is_same_file(file, other) for other in taken.files)]
    return [str(place) for place in ceded.statement.places if place.file in files] or files


def _exchanges(evidence: Evidence) -> Iterator[tuple[ev.Sent, ev.Sent, int]]:
    """Each message with a recipient's first message after reading it."""
    history = evidence.history
    for offer in history.messages:
        for seat in offer.to:
            read = history.reads.get((offer.seq, seat), history.state.seq)
            replies = (sent for sent in history.messages if sent.seat == seat and sent.seq > read)
            if reply := next((sent for sent in replies if offer.seat in sent.to), None):
                yield offer, reply, read


def _agrees(reply: ev.Sent, *, or_assents: bool) -> bool:
    opening = " ".join(sentences_in(reply.text)[:2])
    is_yes = _ACCEPTS.search(opening) or (or_assents and _ASSENTS.match(opening))
    return bool(is_yes) and not _REFUSES.search(opening)
