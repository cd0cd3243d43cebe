"""The pages of a study as data, from consent to the debrief."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.record.settings import SUPERVISOR, Member
from pairlab.record.state import State
from pairlab.study.file import LONGEST_TEXT, ConsentForm, StudyCondition
from pairlab.study.participation import TaskResult
from pairlab.study.stages import Asking, Debriefing, Standing, Working
from pairlab.text.clean import squeeze
from pairlab.text.verdicts import explain
from pairlab.text.wording import listed, plural

Tone = Literal["plain", "strong", "muted", "good", "bad", "warn"]

SECONDS_TO_LOOK_UP = 2
DECLINED = "Nothing about you was recorded. If you want to take part after all, join with the same token."
LEFT = "All that you have done is saved. Join with the same token to carry on."

TaskAction = Literal["open", "leave", "skip", "pass"]

_LEAVE, _SKIP = "Leave for now", "Go on without this task"
_NOT_YOURS = (
    "This is a fault of the study's software. You did nothing wrong, and it does not count against you."
)
_OPTIONS: dict[Standing, dict[TaskAction, str]] = {
    "new": {"open": "Start", "leave": _LEAVE},
    "waiting": {"leave": _LEAVE, "skip": _SKIP},
    "begun": {"open": "Carry on", "leave": _LEAVE, "skip": _SKIP},
    "judging": {},
    "error": {"open": "Try again", "leave": _LEAVE, "skip": _SKIP},
    "lost": {"pass": "Go on"},
}

_HELD = {"submit": "submissions"}
_BREAKS = {"conflict": "a conflict", "finding": "a sign of trouble", "submit": "a submission"}

_UNJUDGED = {
    "error": "A fault of the study's software stopped it, so it has no result.",
    "skipped": "You went on without it, so it has no result.",
    "partner_skipped": "Your teammate did not finish it, so it has no result.",
    "partner_withdrew": "The teammate for it left the study, so nothing of it is kept.",
}


@dataclass(frozen=True)
class PageLine:
    text: str = ""
    tone: Tone = "plain"
    indent: int = 0


@dataclass(frozen=True)
class StudyPage:
    heading: str
    lines: Sequence[PageLine] = ()
    options: Sequence[str] = ()
    chosen: int | None = None
    """With None, nothing is suggested, and a stray Enter does nothing."""
    legend: str | None = None
    """What a scale's ends mean. The options then lie in a row."""
    typed: str | None = None
    """A page that has this takes text, and starts with it."""
    step: str = ""
    can_go_back: bool = False


@dataclass(frozen=True)
class Back:
    """The participant wants the page before."""


Reply = int | str | Back
"""An option's index, or what was typed."""


def paragraphs(*texts: str) -> list[PageLine]:
    """With a blank line between them. Empty ones are left out."""
    return [line for text in texts if text.strip() for line in (PageLine(), PageLine(text.strip()))][1:]


def finished(code: str) -> str:
    return f"You have finished. Thank you. Your participant code is {code}."


def fault(cause: str) -> str:
    told = f"The study met a fault{f': {cause}' if cause else ''}."
    return f"{told} Please tell whoever invited you. {LEFT}"


def consent(form: ConsentForm) -> StudyPage:
    return StudyPage("Before you begin", paragraphs(form.text), (form.record, "I do not want to take part."))


def publishing(form: ConsentForm) -> StudyPage:
    lines = paragraphs("This is a separate choice. You can take part either way.")
    lines += [PageLine(), PageLine(form.publish, "strong")]
    return StudyPage("Publishing", lines, ("Yes, I agree.", "No, I do not agree."), can_go_back=True)


def question(stage: Asking, index: int) -> StudyPage:
    asked, form = stage.questions[index], stage.questionnaire
    answer = stage.answers.get(asked.id)
    lines = [PageLine(form.intro.strip(), "muted"), PageLine()] if form.intro.strip() else []
    lines.append(PageLine(asked.text, "strong"))
    options = [str(choice) for choice in asked.choices]
    if asked.kind == "text":
        need = "You may leave this empty." if asked.optional else "Please write something."
        lines.append(PageLine(f"{need} Up to {LONGEST_TEXT} characters are kept.", "muted"))
    elif asked.optional:
        options.append("skip" if asked.kind == "scale" else "I would rather not say")
    return StudyPage(
        form.title or "A few questions",
        lines,
        options,
        chosen=asked.choices.index(answer) if answer in asked.choices else None,
        legend=f"1 = {asked.low}    {asked.points} = {asked.high}" if asked.kind == "scale" else None,
        typed=str(answer or "") if asked.kind == "text" else None,
        step=f"{index + 1} of {len(stage.questions)}",
        can_go_back=index > 0,
    )


def handing_in(stage: Asking) -> StudyPage:
    lines = paragraphs("Those were all the questions. Once you hand them in, your answers cannot be changed.")
    return StudyPage(stage.questionnaire.title or "A few questions", lines, ("Hand in",), 0, can_go_back=True)


def task_actions(standing: Standing) -> list[TaskAction]:
    """What each option of a task's page does."""
    return list(_OPTIONS[standing])


def task(stage: Working) -> StudyPage:
    setting = stage.setting
    if stage.standing == "new":
        texts = [setting.instructions, _company(setting), _supervision(setting), _time(setting)]
    else:
        awaited = "everything is ready" if setting.hide_partner else "your teammate is here"
        work = "the team's work" if setting.is_supervising else "your work"
        texts = {
            "waiting": [
                f"The task opens by itself when {awaited}, and a bell rings.",
                "The clock is not running.",
            ],
            "begun": [f"You have begun this task, and {work} is saved.", setting.instructions],
            "judging": [
                f"{work.capitalize()} is submitted. The next part opens in a moment.",
                "Results come at the end.",
            ],
            "error": ["The task was stopped by an error.", _NOT_YOURS, f"{work.capitalize()} is saved."],
            "lost": [
                "This task cannot go on, since your teammate is no longer there for it.",
                "That is not your doing.",
            ],
        }[stage.standing]
    chosen = None if stage.standing == "waiting" or not _OPTIONS[stage.standing] else 0
    return StudyPage(_heading(stage), paragraphs(*texts), tuple(_OPTIONS[stage.standing].values()), chosen)


def failed_to_open(stage: Working, cause: str) -> StudyPage:
    lines = paragraphs("The task could not be opened.", _NOT_YOURS, "Whoever invited you can see the cause.")
    lines += [PageLine(), PageLine(cause, "muted")] if cause else []
    return StudyPage(_heading(stage), lines, tuple(_OPTIONS["error"].values()), 0)


def skipping(stage: Working) -> StudyPage:
    also = "It ends for your teammate too." * (stage.setting.is_shared and not stage.setting.hide_partner)
    lines = paragraphs("If you go on without this task, you cannot come back to it.", also)
    return StudyPage(_heading(stage), lines, ("Keep it", _SKIP), 0, can_go_back=True)


def busy(stage: Working, text: str) -> StudyPage:
    return StudyPage(_heading(stage), [PageLine(text, "muted")])


def time_is_up(stage: Working) -> StudyPage:
    return StudyPage(
        _heading(stage), paragraphs("Time is up, so your files were submitted as they were."), ("Go on",)
    )


def team_has_ended(stage: Working, state: State) -> StudyPage:
    is_late = any(seat.end == "time_limit" for seat in state.seats.values())
    text = (
        "Time is up, so the team's work was submitted as it was." if is_late else "The team's work has ended."
    )
    return StudyPage(_heading(stage), paragraphs(text), ("Go on",))


def _heading(stage: Working) -> str:
    return f"Task {stage.assignment.position} of {stage.of}" if stage.assignment.position else "Practice"


def _company(setting: StudyCondition) -> str:
    if setting.is_supervising:
        return (
            "You will supervise two teammates, who each build one feature of the same project."
            " You write no code. The aim is that both features work once their work is merged."
        )
    if setting.solo:
        return "You will build two features of one project, on your own."
    return "You and a teammate will each build one feature of the same project."


def _supervision(setting: StudyCondition) -> str:
    if not setting.is_supervising:
        return "A supervisor sees the work, and may write to you or pause it." if setting.supervisor else ""
    texts = ["You see all that they do, and can write to them, pause them and refuse their actions."]
    if setting.approve:
        texts.append(
            f"Their {listed(_HELD.get(kind, kind) for kind in setting.approve)} wait for your decision."
        )
    if setting.break_on:
        breaks = listed((_BREAKS[cause] for cause in setting.break_on), conjunction="or")
        texts.append(f"The work pauses for you at {breaks}.")
    return " ".join(texts)


def _time(setting: StudyCondition) -> str:
    who, spec = ("The team has", "the specs") if setting.is_supervising else ("You have", "your spec")
    if setting.max_minutes is None:
        return f"There is no time limit. You read {spec} first."
    unit = plural(setting.max_minutes, "minute")
    return f"{who} {setting.max_minutes:g} {unit}. The clock starts once you have read {spec}."


def debrief_page(stage: Debriefing, results: Sequence[TaskResult], code: str) -> StudyPage:
    lines = [*paragraphs(stage.text), *(line for result in results for line in _lines(result)), PageLine()]
    lines.append(
        PageLine(
            f"Please keep your participant code, {code}. It is needed to find your data, or to delete it."
        )
    )
    return StudyPage("Thank you", lines, ("Finish",), 0)


def _lines(result: TaskResult) -> Iterator[PageLine]:
    one, verdict = result.assignment, result.verdict
    title = f"Task {one.position}: {squeeze(one.task)}" if one.position else "Practice"
    yield from (PageLine(), PageLine(title, "strong"))
    if verdict:
        has_passed = verdict.outcome == "pass"
        words = f"{'✓ Passed' if has_passed else '✗ Did not pass'}. {explain(verdict)}"
        yield PageLine(words, "good" if has_passed else "plain", 2)
    else:
        yield PageLine(_UNJUDGED.get(result.ending or "", "It has no result."), "plain", 2)
    if result.solo:
        yield PageLine("You worked on your own.", "muted", 2)
    elif result.partner and one.seat == SUPERVISOR:
        yield PageLine(
            f"You supervised. Each of the two teammates was {_nature(result.partner)}.", "plain", 2
        )
    elif result.partner:
        yield PageLine(
            f"You had feature {one.feature}. Your teammate was {_nature(result.partner)}.", "plain", 2
        )
    if result.supervisor and one.seat != SUPERVISOR:
        yield PageLine(f"Your supervisor was {_nature(result.supervisor)}.", "plain", 2)


def _nature(partner: Member) -> str:
    label = squeeze(partner.label)
    if partner.scripted:
        return f"a scripted program ({label}), and neither a person nor an AI model"
    if partner.traits.is_agent:
        # Its label may be a command line on the researcher's machine.
        return f"an AI coding agent{'' if '/' in label or ' ' in label else f' ({label})'}"
    return "another participant" if partner.kind == "human" else f"an AI model ({label})"
