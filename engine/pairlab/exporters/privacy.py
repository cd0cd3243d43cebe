"""Takes this machine's paths and the addresses of model servers out of what is exported."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pairlab
from pairlab.config import cache_folder, data_folder
from pairlab.data import Data
from pairlab.record import events as ev

DataT = TypeVar("DataT", bound=Data)

_ADDRESS = "[base URL]"
_NAME_ENDS = r"(?![\w-]|\.\w)"
# With no sandbox, a command's output names the host's own folder. It may not have been this host.
SANDBOX_FOLDER = re.compile(
    r"(?<![\w./-])(?:/[\w.@-]+){1,30}/"
    r"(?:(?:cache|pairlab)/scratch/(?:\d+-)?\w{8}|workspaces/[0-9a-f]{8}-[A-Z]+)\b"
)
_ANY_FOLDER = re.compile(r"(?:(?<![\w./\]~-])|(?<=\w/))(?:/[\w.@+-]+)+/")
_ANY_ADDRESS = re.compile(r"https?://[^\s'\")]+|\b(?:localhost|\d+\.\d+\.\d+\.\d+)(?::\d+)?")


class Mask:
    def __init__(self, folder: Path, events: Sequence[ev.Event]) -> None:
        settings = [event.settings for event in events if isinstance(event, ev.Started | ev.Forked)]
        urls = [seat.model.base_url or "" for item in settings for seat in item.seats if seat.model]
        urls += [value for name, value in os.environ.items() if name.endswith(("_API_BASE", "_BASE_URL"))]
        urls = [url.rstrip("/") for url in urls if re.match(r"https?://[^/]", url, re.IGNORECASE)]
        self.stand_ins = dict(_folders(folder, [item.task_source for item in settings]))
        self.stand_ins |= dict.fromkeys(urls, _ADDRESS)
        self._known = _any_of(list(self.stand_ins))
        servers = [url.split("/")[2] for url in urls]
        self._hosts = _any_of([*servers, *(re.sub(r":\d+$", "", server) for server in servers)])

    def text(self, text: str) -> str:
        """For a seat's words and output, in which other paths and addresses are part of the work."""
        if "/scratch/" in text or "/workspaces/" in text:
            text = SANDBOX_FOLDER.sub("[sandbox]", text)
        return self._known.sub(lambda found: self.stand_ins[found[0]], text) if "/" in text else text

    def harness_text(self, text: str) -> str:
        """For the harness's own words, in which every path is the host's and an error may name a server."""
        text = self._hosts.sub(_ADDRESS, _ANY_ADDRESS.sub("[address]", self.text(text)))
        return _ANY_FOLDER.sub("…/", text)

    def data(self, data: DataT) -> DataT:
        fields = data.model_dump()
        masked = map_text(fields, self.text)
        return data if masked == fields else data.model_validate(masked)

    def event(self, event: ev.Event) -> ev.Event:
        match event:
            case ev.Started() | ev.Forked():
                fields = event.model_dump()
                seats = self._seats(fields["settings"]["seats"])
                fields["settings"] |= {"task_source": "[left out of the export]", "seats": seats}
                if (imported := fields.get("imported")) and imported["missing"]:
                    imported["missing"] = _ANY_FOLDER.sub("…/", self.text(imported["missing"]))
                event = event.model_validate(fields)
            case ev.Briefed():
                fields = event.model_dump()
                fields["brief"]["team"] = self._seats(fields["brief"]["team"])
                event = event.model_validate(fields)
            case ev.Notice():
                event = event.model_copy(update={"text": self.harness_text(event.text)})
            case ev.Judged():
                verdict = event.verdict.model_copy(update={"reason": self.harness_text(event.verdict.reason)})
                event = event.model_copy(update={"verdict": verdict})
        return self.data(event)

    def _seats(self, seats: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
        for seat in seats:
            seat["label"] = self.harness_text(seat["label"])
            if model := seat.get("model"):
                kept = {key: model[key] for key in ("model", "sampling", "tool_calls")}
                seat["model"] = map_text(kept, self.harness_text)
            if agent := seat.get("agent"):
                command = map_text(agent["command"], self.harness_text)
                seat["agent"] = {"command": command, "network": agent["network"]}
        return seats


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """The same JSON-like value with every string changed, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_text(item, change) for item in value)
    return value


def _folders(session: Path, tasks: Sequence[str]) -> Iterator[tuple[str, str]]:
    if len(Path.home().parts) > 1:
        yield str(Path.home()), "~"
    folders = [
        (Path(sys.base_prefix), "[python]"),
        (Path(sys.prefix), "[python]"),
        (Path(pairlab.__file__).parent, "[pairlab]"),
        (data_folder(), "[data]"),
        (cache_folder(), "[cache]"),
        (session, "[session]"),
        *((Path(task), "[task]") for task in tasks),
    ]
    for folder, stand_in in folders:
        # Folders such as /usr are on every machine, and say nothing about this one.
        if folder.is_absolute() and len(folder.parts) > 2 and folder != Path("/usr/local"):
            yield str(folder), stand_in


def _any_of(words: Sequence[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    # A colour code before a path ends in a letter.
    return re.compile(rf"(?:(?<![\w.-])|(?<=[\d\[]m))(?:{choices}){_NAME_ENDS}")
