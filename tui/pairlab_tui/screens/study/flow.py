"""Leads a participant from each stage to the next. The engine says which is due."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import replace

from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.session.connection import Connection
from pairlab.study.file import Question
from pairlab.study.participation import Dismissed, Participation
from pairlab.study.stages import Asking, Consenting, Debriefing, Working
from pairlab_tui.screens.joined import screen_for
from pairlab_tui.screens.study import pages
from pairlab_tui.screens.study.page_view import PageView
from pairlab_tui.screens.study.pages import Back, Reply, StudyPage, debrief_page


class _Leaving(Exception):
    """The participant has chosen to go. The message is the last thing that they read."""


class StudyFlow:
    def __init__(self, person: Participation, page_view: PageView, config: Config) -> None:
        self.has_consented = person.course().record is not None
        self._person, self._page_view, self._config = person, page_view, config
        self._connection: Connection | None = None

    async def lead(self) -> str:
        """Returns the farewell message."""
        try:
            while True:
                match stage := self._person.stage():
                    case Consenting():
                        await self._consent(stage)
                    case Asking():
                        await self._questionnaire(stage)
                    case Working():
                        await self._task(stage)
                    case Debriefing():
                        results = self._person.debrief()
                        await self._page_view.ask(debrief_page(stage, results, self._person.code))
                        return pages.finished(self._person.code)
        except _Leaving as leaving:
            return str(leaving)

    async def close(self) -> None:
        """After the app, so that the play screen can save on its way out."""
        if self._connection:
            await self._connection.close()
        self._connection = None

    async def _consent(self, stage: Consenting) -> None:
        if await self._page_view.ask(pages.consent(stage.form)) != 0:
            raise _Leaving(pages.DECLINED)
        reply = await self._page_view.ask(pages.publishing(stage.form))
        if not isinstance(reply, Back):
            self._person.consent(stage, publish=reply == 0)
            self.has_consented = True

    async def _questionnaire(self, stage: Asking) -> None:
        questions, answers = stage.questions, dict(stage.answers)
        index = max((at + 1 for at, one in enumerate(questions) if one.id in answers), default=0)
        if index and questions[index - 1].kind == "text":
            # It may have been cut off in mid-sentence.
            index -= 1
        index = min(
            [index, *(at for at, one in enumerate(questions) if not (one.optional or one.id in answers))]
        )
        while True:
            if index == len(questions):
                if not isinstance(await self._page_view.ask(pages.handing_in(stage)), Back):
                    self._person.finish_questionnaire(stage)
                    return
                index -= 1
                continue
            question = questions[index]
            reply = await self._question(replace(stage, answers=answers), index)
            if isinstance(reply, Back):
                index -= 1
            elif question.optional or question.id in self._saved(stage):
                index += 1
            answers = self._saved(stage)

    def _saved(self, stage: Asking) -> dict[str, int | str]:
        record = self._person.course().record
        sitting = record.sitting(stage.questionnaire.name, stage.position) if record else None
        return sitting.answers if sitting else {}

    async def _question(self, stage: Asking, index: int) -> Reply | None:
        question: Question = stage.questions[index]
        page = pages.question(stage, index)
        if page.typed is None:
            reply = await self._page_view.ask(page)
            if isinstance(reply, int):
                self._person.answer(question.id, (*question.choices, None)[reply], stage)
            return reply
        saved = page.typed

        def save_typing() -> bool:
            nonlocal saved
            if self._page_view.typed != saved:
                saved = self._page_view.typed
                self._person.answer(question.id, saved, stage)
            return False

        try:
            return await self._page_view.ask(page, save_typing)
        finally:
            with contextlib.suppress(Dismissed):
                save_typing()

    async def _task(self, stage: Working) -> None:
        def has_passed() -> bool:
            return self._person.stage() != stage

        reply = await self._page_view.ask(pages.task(stage), has_passed)
        if stage.standing == "waiting" and reply is None:
            now = self._person.stage()
            if isinstance(now, Working) and now.standing in ("new", "begun"):
                self._page_view.app.bell()
                await self._play(now)
        elif isinstance(reply, int) and not has_passed():
            await self._carry_out(pages.task_actions(stage.standing)[reply], stage)

    async def _carry_out(
        self, action: pages.TaskAction, stage: Working, *, after_fault: bool = False
    ) -> None:
        if action == "open":
            await self._play(stage)
        elif action == "leave":
            raise _Leaving(pages.LEFT)
        elif action == "pass" or (action == "skip" and await self._page_view.ask(pages.skipping(stage)) == 1):
            now = self._person.stage()
            if isinstance(now, Working) and now.assignment == stage.assignment:
                await self._page_view.show(pages.busy(stage, "One moment."))
                await self._person.skip_task(after_fault=after_fault)
                self._page_view.forget_keys()

    async def _play(self, stage: Working) -> None:
        person, page_view = self._person, self._page_view
        whose = "the team's workspaces" if stage.setting.is_supervising else "your workspace"
        await page_view.show(pages.busy(stage, f"Setting up {whose}. The clock has not started."))
        try:
            self._connection = await person.open_task()
        except Dismissed:
            raise
        except (PairlabError, OSError) as error:
            page_view.forget_keys()
            now = person.stage()
            if isinstance(now, Working) and now.assignment == stage.assignment and now.standing != "lost":
                # The cause may name a path on this machine, or the partner.
                cause = "" if person.remote or stage.setting.hide_partner else str(error)
                reply = await page_view.ask(pages.failed_to_open(stage, cause))
                if isinstance(reply, int):
                    await self._carry_out(pages.task_actions("error")[reply], stage, after_fault=True)
            return
        if self._connection is None:
            return
        seat, editor = self._connection.viewer or "", person.course().file.editor or self._config.editor
        config = self._config.model_copy(update={"editor": editor})
        screen = screen_for(self._connection, config, remote=person.remote)
        await page_view.app.push_screen_wait(screen)
        await self.close()
        state = screen.follower.frame.state
        me = state.seats.get(seat)
        if person.course().ending(stage.assignment) == "partner_withdrew":
            await self._interrupt(pages.task(replace(stage, standing="lost")))
        elif me and me.end == "time_limit":
            await self._interrupt(pages.time_is_up(stage))
        elif stage.setting.is_supervising and state.phase == "judging":
            await self._interrupt(pages.team_has_ended(stage, state))
        page_view.forget_keys()

    async def _interrupt(self, page: StudyPage) -> None:
        """They may be in mid-line, and what they type must not answer a question."""
        await self._page_view.show(replace(page, options=(), chosen=None))
        await asyncio.sleep(pages.SECONDS_TO_LOOK_UP)
        self._page_view.forget_keys()
        await self._page_view.ask(replace(page, chosen=None))
