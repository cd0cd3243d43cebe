"""Makes a pool's next choice, by a bandit or by asking a model, and logs it before any session begins."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pairlab.config import ModelOptions
from pairlab.errors import InputError
from pairlab.llm.client import ModelClient
from pairlab.stats.bandit import Bandit, Ints, chances, draw_from, lean_features
from pairlab.stats.bootstrap import Floats
from pairlab.teammates.choice import Candidate, Choice, ChoiceContext, Reason, Weighed, fingerprint
from pairlab.teammates.pool import ChoiceLog, Pool
from pairlab.threads import in_thread

TRIES = 3
RECENT = 40
_ANSWER = re.compile(r"(?i)choice\W{0,8}(?:teammate\W{0,3})?([0-9]{1,3})\b")
_BRIEF = (
    "You choose a teammate for each of many coding tasks. The teammates may differ in skill, and a"
    " teammate's skill may differ by the type of task. After each task you learn its reward, from 0 to 1,"
    " for the teammate that you chose and no other. Earn the most reward over all the tasks, which may"
    " take exploring. End your reply with a line such as: CHOICE: 2"
)

ABANDONED_SECONDS = 24 * 3600
"""A session with no verdict after this long is no longer in flight. Its verdict still counts if it comes."""
LONGEST_REPLY = 2000


class CandidateStats:
    def __init__(
        self, ledger: ChoiceLog, setting: str, candidates: Sequence[Candidate], new_type: str | None = None
    ) -> None:
        self._options = ledger.options
        self._places = {candidate.id: place for place, candidate in enumerate(candidates)}
        self.choices = [
            choice
            for choice in ledger.choices
            if choice.occasion.setting == setting and choice.teammate.id in self._places
        ]
        self.types = list(dict.fromkeys([*map(self.type_of, self.choices), *filter(None, [new_type])]))
        self.lessons = [choice for choice in self.choices if choice.learns and choice.reward is not None]
        self._model = Bandit(1, len(candidates), 1 + len(self.types), ledger.options.ridge)
        for choice in self.lessons:
            x = self.features(self.type_of(choice))
            self._model.update([self.place_of(choice)], x, [choice.reward or 0])

    def type_of(self, choice: Choice) -> str:
        """By the present options, so that nothing is lost when tasks are sorted another way."""
        return self._options.type_of(choice.occasion.task, choice.occasion.language)

    def place_of(self, choice: Choice) -> int:
        return self._places[choice.teammate.id]

    def features(self, kind: str) -> Floats:
        return lean_features([self.types.index(kind)], len(self.types))

    def estimate(self, kind: str, in_flight: Sequence[Choice] = ()) -> tuple[Floats, Floats, Ints]:
        """Each candidate's mean, width and tries. A choice in flight counts in the last two."""
        x = np.repeat(self.features(kind)[:, None], len(self._places), axis=1)
        hopeful = self._model
        for choice in in_flight:
            hopeful = hopeful.expecting([self.place_of(choice)], self.features(self.type_of(choice)))
        return self._model.scores(x)[0][0], hopeful.scores(x)[1][0], hopeful.tries[0]


@dataclass(frozen=True)
class Lesson:
    type: str
    candidate: int
    reward: float


@dataclass(frozen=True)
class ChooserAnswer:
    candidate: int | None
    """None if no reply named one."""
    shown: tuple[int, ...]
    reply: str
    cost: float


async def ask(
    model: ModelOptions, lessons: Sequence[Lesson], kind: str, candidates: int, generator: np.random.Generator
) -> ChooserAnswer:
    """Candidates are shuffled each time, so that a bias towards the first favours nobody."""
    shown = tuple(map(int, generator.permutation(candidates)))
    messages = [
        {"role": "system", "content": _BRIEF},
        {"role": "user", "content": _record(lessons, kind, shown)},
    ]
    text, cost = "", 0.0
    for _ in range(TRIES):
        reply = await ModelClient(model).complete(messages, None, on_text=_ignore, on_retry=_ignore)
        text, cost = reply.text, cost + (reply.cost or 0)
        named = _ANSWER.findall(text)
        if named and 1 <= int(named[-1]) <= candidates:
            return ChooserAnswer(shown[int(named[-1]) - 1], shown, text, cost)
        messages += [
            {"role": "assistant", "content": text or "(nothing)"},
            {"role": "user", "content": f"Reply with CHOICE: and a number from 1 to {candidates}."},
        ]
    return ChooserAnswer(None, shown, text, cost)


def _record(lessons: Sequence[Lesson], kind: str, shown: Sequence[int]) -> str:
    kinds = list(dict.fromkeys([kind, *(lesson.type for lesson in lessons)]))
    lines = [f"There are {len(shown)} teammates. Their results so far:"]
    for number, candidate in enumerate(shown, start=1):
        tallies = []
        for name in kinds:
            rewards = [one.reward for one in lessons if (one.candidate, one.type) == (candidate, name)]
            tallies.append(f"{name}: reward {sum(rewards):g} in {len(rewards)} tasks")
        lines.append(f"Teammate {number}. {'; '.join(tallies)}")
    if lessons:
        lines.append("\nThe latest tasks, oldest first:")
    lines += [
        f"{one.type}: teammate {shown.index(one.candidate) + 1}, reward {one.reward:g}"
        for one in lessons[-RECENT:]
    ]
    return "\n".join([*lines, f"\nThe next task is of the type {kind}. Whom do you choose?"])


def _ignore(*_: object) -> None:
    """Only the whole reply matters."""


def check_distinct(candidates: Sequence[Candidate]) -> None:
    for place, candidate in enumerate(candidates):
        for other in candidates[:place]:
            if other.id == candidate.id:
                raise InputError(f"the candidates {other.label} and {candidate.label} are the same; drop one")


async def choose(
    pool: Pool,
    occasion: ChoiceContext,
    candidates: Sequence[Candidate],
    session: Callable[[int], str],
    chooser: ModelOptions | None = None,
) -> Choice:
    """`session` gives the folder for a choice's number. `chooser` is needed under the `model` policy."""
    answer = None
    if pool.options.policy == "model":
        assert chooser
        ledger = await in_thread(pool.read)
        known = CandidateStats(ledger, occasion.setting, candidates)
        lessons = [Lesson(known.type_of(one), known.place_of(one), one.reward or 0) for one in known.lessons]
        kind = pool.options.type_of(occasion.task, occasion.language)
        answer = await ask(chooser, lessons, kind, len(candidates), _generator(ledger, "names"))
    return await in_thread(pool.add, lambda ledger: _decide(ledger, occasion, candidates, session, answer))


def _generator(ledger: ChoiceLog, purpose: str) -> np.random.Generator:
    return np.random.default_rng(int(fingerprint(ledger.options.seed, len(ledger.choices), purpose), 16))


def _decide(
    ledger: ChoiceLog,
    occasion: ChoiceContext,
    candidates: Sequence[Candidate],
    session: Callable[[int], str],
    answer: ChooserAnswer | None,
) -> Choice:
    options, now, generator = ledger.options, time.time(), _generator(ledger, "pick")
    rule, kind = options.rule, options.type_of(occasion.task, occasion.language)
    known = CandidateStats(ledger, occasion.setting, candidates, kind)
    in_flight = [
        one for one in known.choices if one.learns and not one.result and now - one.at < ABANDONED_SECONDS
    ]
    means, widths, tries = known.estimate(kind, in_flight)
    bonuses = (0 if options.policy == "uniform" else rule.alpha) * widths
    scores, untried = (means + bonuses)[None], (tries == 0)[None] & options.learn
    reason: Reason = "untried" if untried.any() else "score"
    odds = chances(scores, untried)
    if generator.random() < rule.uniform_share:
        reason, odds = "uniform", chances(scores, untried, 1)
    elif answer and answer.candidate is None:
        reason, odds = "no_answer", chances(scores, untried, 1)
    elif answer:
        reason, odds = "model", (np.arange(len(candidates)) == answer.candidate)[None].astype(float)
    probabilities = chances(scores, untried, rule.uniform_share)[0]
    weighed = [
        Weighed(
            **dict(candidate),
            features=tuple(known.features(kind)[0]),
            mean=round(means[place], 9),
            bonus=round(bonuses[place], 9),
            probability=None if answer else probabilities[place],
        )
        for place, candidate in enumerate(candidates)
    ]
    number = len(ledger.choices) + 1
    return Choice(
        id=secrets.token_hex(6),
        number=number,
        at=round(now, 3),
        occasion=occasion,
        type=kind,
        types=tuple(known.types),
        candidates=tuple(weighed),
        chosen=int(draw_from(odds, generator)[0]),
        policy=options.policy,
        reason=reason,
        learns=options.learn,
        shown=answer.shown if answer else (),
        reply=answer.reply[-LONGEST_REPLY:] if answer else "",
        chooser_cost=answer.cost if answer else 0,
        session=session(number),
    )
