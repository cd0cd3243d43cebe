"""The pages of a study, and what is said on leaving it."""

from __future__ import annotations

from typing import Literal

from pairlab.study.file import ConsentForm, Setting
from pairlab.study.questions import LONGEST_TEXT
from pairlab.study.stages import Asking, Standing, Working
from pairlab_tui.screens.study.page import Line, Page, paragraphs

SECONDS_TO_LOOK_UP = 2
DECLINED = "Nothing about you was recorded. If you want to take part after all, join with the same token."
LEFT = "All that you have done is saved. Join with the same token to carry on."

Deed = Literal["open", "leave", "skip", "pass"]

_LEAVE, _SKIP = "Leave for now", "Go on without this task"
_NOT_YOURS = (
    "This is a fault of the study's software. You did nothing wrong, and it does not count against you."
)
_OPTIONS: dict[Standing, dict[Deed, str]] = {
    "new": {"open": "Start", "leave": _LEAVE},
    "waiting": {"leave": _LEAVE, "skip": _SKIP},
    "begun": {"open": "Carry on", "leave": _LEAVE, "skip": _SKIP},
    "judging": {},
    "error": {"open": "Try again", "leave": _LEAVE, "skip": _SKIP},
    "lost": {"pass": "Go on"},
}


def finished(code: str) -> str:
    return f"You have finished. Thank you. Your participant code is {code}."


def fault(cause: str) -> str:
    told = f"The study met a fault{f': {cause}' if cause else ''}."
    return f"{told} Please tell whoever invited you. {LEFT}"


def consent(form: ConsentForm) -> Page:
    return Page("Before you begin", paragraphs(form.text), (form.record, "I do not want to take part."))


def publishing(form: ConsentForm) -> Page:
    lines = paragraphs("This is a separate choice. You can take part either way.")
    lines += [Line(), Line(form.publish, "strong")]
    return Page("Publishing", lines, ("Yes, I agree.", "No, I do not agree."), can_go_back=True)


def question(stage: Asking, index: int) -> Page:
    asked, form = stage.questions[index], stage.questionnaire
    answer = stage.answers.get(asked.id)
    lines = [Line(form.intro.strip(), "muted"), Line()] if form.intro.strip() else []
    lines.append(Line(asked.text, "strong"))
    options = [str(choice) for choice in asked.choices]
    if asked.kind == "text":
        need = "You may leave this empty." if asked.optional else "Please write something."
        lines.append(Line(f"{need} Up to {LONGEST_TEXT} characters are kept.", "muted"))
    elif asked.optional:
        options.append("skip" if asked.kind == "scale" else "I would rather not say")
    return Page(
        form.title or "A few questions",
        lines,
        options,
        chosen=asked.choices.index(answer) if answer in asked.choices else None,
        legend=f"1 = {asked.low}    {asked.points} = {asked.high}" if asked.kind == "scale" else None,
        typed=str(answer or "") if asked.kind == "text" else None,
        step=f"{index + 1} of {len(stage.questions)}",
        can_go_back=index > 0,
    )


def handing_in(stage: Asking) -> Page:
    lines = paragraphs("Those were all the questions. Once you hand them in, your answers cannot be changed.")
    return Page(stage.questionnaire.title or "A few questions", lines, ("Hand in",), 0, can_go_back=True)


def deeds(standing: Standing) -> list[Deed]:
    """What each option of a task's page does."""
    return list(_OPTIONS[standing])


def task(stage: Working) -> Page:
    setting = stage.setting
    if stage.standing == "new":
        texts = [setting.instructions, _company(setting), _time(setting)]
    else:
        awaited = "everything is ready" if setting.hide_partner else "your teammate is here"
        texts = {
            "waiting": [
                f"The task opens by itself when {awaited}, and a bell rings.",
                "The clock is not running.",
            ],
            "begun": ["You have begun this task, and your work is saved.", setting.instructions],
            "judging": [
                "Your work is submitted. The next part opens in a moment.",
                "Results come at the end.",
            ],
            "error": ["The task was stopped by an error.", _NOT_YOURS, "Your work is saved."],
            "lost": [
                "This task cannot go on, since your teammate is no longer there for it.",
                "That is not your doing.",
            ],
        }[stage.standing]
    chosen = None if stage.standing == "waiting" or not _OPTIONS[stage.standing] else 0
    return Page(_heading(stage), paragraphs(*texts), tuple(_OPTIONS[stage.standing].values()), chosen)


def failed_to_open(stage: Working, cause: str) -> Page:
    lines = paragraphs("The task could not be opened.", _NOT_YOURS, "Whoever invited you can see the cause.")
    lines += [Line(), Line(cause, "muted")] if cause else []
    return Page(_heading(stage), lines, tuple(_OPTIONS["error"].values()), 0)


def skipping(stage: Working) -> Page:
    also = "It ends for your teammate too." * (stage.setting.is_shared and not stage.setting.hide_partner)
    lines = paragraphs("If you go on without this task, you cannot come back to it.", also)
    return Page(_heading(stage), lines, ("Keep it", _SKIP), 0, can_go_back=True)


def busy(stage: Working, text: str) -> Page:
    return Page(_heading(stage), [Line(text, "muted")])


def time_is_up(stage: Working) -> Page:
    return Page(
        _heading(stage), paragraphs("Time is up, so your files were submitted as they were."), ("Go on",)
    )


def _heading(stage: Working) -> str:
    return f"Task {stage.assignment.position} of {stage.of}" if stage.assignment.position else "Practice"


def _company(setting: Setting) -> str:
    if setting.solo:
        return "You will build two features of one project, on your own."
    return "You and a teammate will each build one feature of the same project."


def _time(setting: Setting) -> str:
    if setting.max_minutes is None:
        return "There is no time limit. You read your spec first."
    unit = "minute" if setting.max_minutes == 1 else "minutes"
    return f"You have {setting.max_minutes:g} {unit}. The clock starts once you have read your spec."
