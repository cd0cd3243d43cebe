"""What an agent is told: its task when it starts, and the news whenever it can be reached."""

from __future__ import annotations

from pairlab.record import events as ev
from pairlab.seats.context import handover_note
from pairlab.seats.news import describe_boards, gather_news
from pairlab.seats.prompting import render
from pairlab.session.desk import Desk

_WARN_AT_STEPS_LEFT = (10, 3)


class Briefing:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._is_new = True
        self._told = 0
        self._warned = desk.journal.state.seq

    def prompt(self, *, is_called_back: bool) -> str:
        """The text that starts the next turn."""
        desk = self._desk
        if self._is_new:
            self._is_new = False
            return self._opening()
        reminders = [] if is_called_back else [self._render("no_call")]
        if (steps_left := (desk.brief.allowance.max_steps or 0) - desk.state.steps) in _WARN_AT_STEPS_LEFT:
            reminders.append(f"[You have {steps_left} steps left.]")
        return self.news(*reminders) or self.tell(self._render("no_call"))

    def news(self, *reminders: str, known: str = "") -> str:
        """Reads the unread messages. Whatever `known` says is not said again."""
        desk = self._desk
        desk.chat.read()
        news = gather_news(desk.name, desk.history, self._told)
        self._told = desk.journal.state.seq
        news = [item for item in news if item.strip("[]") not in known]
        return self.tell(*news, *self.notices(known), *reminders)

    def notices(self, known: str) -> list[str]:
        """What was undone, left out or set aside, which the result of the agent's own tool could not say."""
        desk = self._desk
        new = [event for event in desk.history if isinstance(event, ev.Notice) and event.seq > self._warned]
        self._warned = desk.journal.state.seq
        return list(dict.fromkeys(f"[{notice.text}]" for notice in new if notice.text not in known))

    def tell(self, *parts: str) -> str:
        if text := "\n\n".join(filter(None, parts)):
            self._desk.log(ev.Prompted(seat=self._desk.name, role="user", text=text))
        return text

    def _opening(self) -> str:
        """A new process remembers nothing, so it takes over even from an earlier one of its own."""
        desk, history = self._desk, self._desk.history
        takeover = ev.Briefed(seat=desk.name, brief=desk.brief, takeover="workspace")
        handover = handover_note(desk.name, [*history, takeover])
        has_past = any(isinstance(event, ev.Prompted | ev.Acted) for event in history)
        boards = describe_boards(history) if has_past else []
        system = desk.log(ev.Prompted(seat=desk.name, role="system", text=self._render("system"))).text
        task = self.tell(self._render("task"), handover, *boards)
        return "\n\n".join(filter(None, [system, task, self.news(known=handover)]))

    def _render(self, name: str) -> str:
        return render(name, self._desk.settings, self._desk.brief)
