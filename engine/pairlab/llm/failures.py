"""Reads a failed request: what went wrong, in a line, and whether to try again."""

from __future__ import annotations

import ast
import email.utils
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pairlab.config import ModelOptions
from pairlab.errors import HarnessError, PairlabError
from pairlab.llm.litellm_internals import kept_headers
from pairlab.text.clean import one_line
from pairlab.text.redaction import mask_secrets

_LONGEST_REASON = 400
_TOO_LONG = re.compile(
    r"context.length.exceeded|maximum context length|exceeds? (the )?(available )?context (size|window|limit)"
    r"|(prompt|input) is too long|longer than the (maximum model|model's context) length"
    r"|context (size|window) (has been |is )?exceeded|input length exceeds the context length"
    r"|request_too_large|ContextWindowExceededError",
    re.IGNORECASE,
)
_LIBRARY_PREFIX = re.compile(r"^((litellm\.\w+|Timeout Error|\w+(Error|Exception))(:| -) *)+")
_BYTES_LITERAL = re.compile(r"\bb'(?:[^'\\]|\\.)*'")
_JSON_MESSAGE = re.compile(r'"(?:message|error)": ?("(?:[^"\\]|\\.)+")')


class ContextFull(PairlabError):
    """The provider says that the input is too long."""


class ProviderError(HarnessError):
    """The model could not be made to reply."""


class Unfinished(Exception):
    """A reply stalled or stopped short."""


@dataclass(frozen=True)
class Failure:
    reason: str
    transient: bool
    too_long: bool = False
    retry_after: float | None = None


def read_failure(error: Exception, options: ModelOptions) -> Failure:
    if isinstance(error, Unfinished):
        return Failure(str(error), transient=True)
    chain = list(_chain(error))
    statuses = [code for link in chain if isinstance(code := getattr(link, "status_code", None), int)]
    # litellm's wrappers guess a status from the words of a message; the innermost is the server's own.
    status = next((code for code in reversed(statuses) if code >= 400), None)
    reason = describe(error, options)
    if status is not None and any(getattr(link, "response", None) is not None for link in chain[-1:]):
        reason = f"HTTP {status}: {reason}"
    headers = next(filter(None, map(_headers, chain)), {})
    return Failure(
        reason,
        transient=_is_transient(status, headers),
        too_long=status != 429 and bool(_TOO_LONG.search(str(error))),
        retry_after=_retry_after(headers),
    )


def describe(error: Exception, options: ModelOptions) -> str:
    """One line with no secrets, in the provider's words where it gave any."""
    text = str(error).split("Traceback (most recent call last)")[0]
    if found := _BYTES_LITERAL.search(text):
        with suppress(ValueError, SyntaxError):
            text = text.replace(found[0], ast.literal_eval(found[0]).decode())
    if found := _JSON_MESSAGE.search(text):
        with suppress(ValueError):
            text = json.loads(found[1])
    text = mask_secrets(_LIBRARY_PREFIX.sub("", text), options.api_key_env)
    return one_line(text, _LONGEST_REASON) or type(error).__name__


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _headers(error: BaseException) -> Mapping[str, str]:
    response_headers = getattr(getattr(error, "response", None), "headers", None)
    return kept_headers(error) or response_headers or {}


def _is_transient(status: int | None, headers: Mapping[str, str]) -> bool:
    """By the rule of OpenAI's own client, whose retries are turned off."""
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return status is not None and (status in (408, 409, 429) or status >= 500)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) / per_second
    try:
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
