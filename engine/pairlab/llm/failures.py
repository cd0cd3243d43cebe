"""Reads a failed request: what went wrong, in a line, and what may help.

A passing fault is retried, after the wait that the provider asks for. An input that is too long, or too large
for the account, loses old steps. So does, once, a long one that is rejected with no telling code. A call that
the server could not parse is the model's malformed step. A refusal is asked again and uses no step, and its
cost goes to the step that follows. Rejected reasoning is left out of the next request. The rest is fatal.
"""

from __future__ import annotations

import ast
import email.utils
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pairlab.config import ModelOptions
from pairlab.errors import HarnessError, PairlabError
from pairlab.llm.litellm_internals import kept_headers
from pairlab.text.clean import one_line
from pairlab.text.redaction import mask_secrets

Kind = Literal["retry", "too_long", "over_rate", "slip", "refusal", "seal", "summary", "unexplained", "fatal"]
"""`seal` is signed reasoning that was not taken back, and `summary` a request to show reasoning."""

_CODES: dict[Kind, str] = {
    "fatal": "insufficient_quota billing_error billing_hard_limit_reached billing_not_active 1113"
    " exceeded_current_quota_error invalid_api_key authentication_error permission_error model_not_found",
    "slip": "tool_use_failed output_parse_failed",
    "refusal": "content_filter content_policy_violation invalid_prompt cyber_policy"
    " data_inspection_failed 1301",
    "too_long": "context_length_exceeded model_context_window_exceeded exceed_context_size_error"
    " request_too_large 1261",
    "seal": "invalid_encrypted_content",
}
_WORDS: dict[Kind, str] = {
    "fatal": r"credit balance|insufficient (balance|credits)|available credits|spending limit"
    r"|api key (not valid|expired)|incorrect api key",
    "over_rate": r"request too large for",
    "slip": r"failed to call a function|tool call validation failed|invalid sequence as part of tooluse"
    r"|(error parsing|failed to parse) tool.call|tokens remaining in message header",
    "seal": r"invalid .?signature.? in .?thinking|thinking.? blocks .*cannot be modified"
    r"|item .*'rs_\w+' (not found|of type 'reasoning')",
    "summary": r"reasoning.summar|thinking\S*\.display|include_?thoughts",
    "refusal": r"content (filter|management|exists risk)|usage polic|inappropriate content"
    r"|ContentPolicyViolationError",
    "too_long": r"context.length.exceeded|maximum (context|prompt|input) length|range of input length"
    r"|exceed\w* (the |this )?(model'?s? )?(available |max\w* )?context"
    r"|^(?!.*max_tokens).*exceed\w* (the |this )?(model'?s? )?(max\w* )?token limit"
    r"|(prompt|input|conversation)( is| was)? too (long|large)"
    r"|too many (input |prompt )?tokens(?! per|, please wait)"
    r"|longer than the (maximum model|model's context) length|reduce the length of the messages"
    r"|context (size|window|length) (has been |is )?exceed|max_new_tokens. must be <="
    r"|(input|prompt) (token count|tokens|length)\b.{0,40} exceed|ContextWindowExceededError",
}
_KINDS_AT = {429: ("fatal", "over_rate"), **dict.fromkeys((502, 503, 504, 529), ("fatal",))}
"""All that wording can make of these statuses. Local servers send a 500 for anything."""
_VAGUE_CODES = re.compile(r"\d+|error|.*(invalid|bad).?(request|argument|param).*")
_RETRY_DELAY = re.compile(r'(?:"retryDelay": "|(?:retry|try again) in )(\d+(?:\.\d+)?)s')
_LONGEST_REASON = 400
_LIBRARY_PREFIX = re.compile(r"^((litellm\.\w+|Timeout Error|\w+(Error|Exception))(:| -) *)+")
_BYTES_LITERAL = re.compile(r"""\bb('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


class ContextFull(PairlabError):
    """The provider says that the input is too long."""


class OverRateLimit(ContextFull):
    """The model could take the input, but the account may not send so much in a minute."""


class ProviderError(HarnessError):
    """The model could not be made to reply."""


class Unexplained(ProviderError):
    """The request was rejected in words that may be this server's for a full context."""


class Refusal(ProviderError):
    """The model, or a filter in front of it, kept declining."""


class Slip(ProviderError):
    """The model wrote a call that its server could not read, and the server sent an error for it."""


@dataclass(frozen=True)
class Failure:
    reason: str
    kind: Kind
    retry_after: float | None = None


class Unfinished(Exception):
    """A reply stalled or stopped short."""


def read_failure(error: Exception, options: ModelOptions) -> Failure:
    if isinstance(error, Unfinished):
        return Failure(str(error), "retry")
    chain, body = list(_chain(error)), _body(error)
    # litellm's wrappers guess a status from the words of a message; the innermost is the server's own.
    statuses = [getattr(link, "status_code", None) for link in reversed(chain)]
    is_http = getattr(chain[-1], "response", None) is not None
    if not is_http:
        # An error inside a stream has no status but the one that it names.
        statuses = [body.get("status_code"), body.get("code"), *statuses]
    status = next((code for code in statuses if isinstance(code, int) and 400 <= code < 600), None)
    reason = describe(error, options)
    headers = next(filter(None, map(_headers, chain)), {})
    # On some routes, the name of litellm's error is all that is left of the provider's code.
    words = f"{reason} {type(error).__name__}"
    kind = _sort(status or (500 if body else None), body, words, headers)
    return Failure(
        f"HTTP {status}: {reason}" if status and is_http else reason, kind, _retry_after(headers, body)
    )


def _sort(status: int | None, body: Mapping[str, Any], words: str, headers: Mapping[str, str]) -> Kind:
    """By the provider's code, then by the status, and by wording only where those leave it open."""
    codes = {str(body[key]).lower() for key in ("code", "type", "status") if body.get(key)}
    for kind, known in _CODES.items():
        if codes.intersection(known.split()):
            return "over_rate" if (kind, status) == ("too_long", 429) else kind
    if status in (401, 402, 403):
        return "fatal"
    for kind, pattern in _WORDS.items():
        if kind in _KINDS_AT.get(status or 0, _WORDS) and re.search(pattern, words, re.IGNORECASE):
            return kind
    if status == 413:
        return "over_rate"
    # The rest follows OpenAI's own client, whose retries are turned off. 498 is Groq's "no capacity".
    is_passing = status is not None and (status in (408, 409, 429, 498) or status >= 500)
    if headers.get("x-should-retry", str(is_passing).lower()) == "true":
        return "retry"
    return "unexplained" if status in (400, 422) and all(map(_VAGUE_CODES.fullmatch, codes)) else "fatal"


def describe(error: Exception, options: ModelOptions) -> str:
    """One line with no secrets, in the provider's words where it gave any."""
    body = _body(error)
    text = str(body.get("message") or _text_of(error))
    if isinstance(metadata := body.get("metadata"), dict) and metadata.get("raw"):
        # OpenRouter's own message says only that the provider behind it failed.
        text += f": {metadata['raw']}"
    text = mask_secrets(_LIBRARY_PREFIX.sub("", text), options.api_key_env)
    return one_line(text, _LONGEST_REASON) or type(error).__name__


def _text_of(error: BaseException) -> str:
    text = str(error).split("Traceback (most recent call last)")[0]
    if found := _BYTES_LITERAL.search(text):
        with suppress(ValueError, SyntaxError):
            text = text.replace(found[0], ast.literal_eval(found[0]).decode())
    return text


def _body(error: BaseException) -> Mapping[str, Any]:
    """The provider's error object. litellm keeps it parsed on some routes, and only as text on others."""
    for link in reversed(list(_chain(error))):
        body, text = getattr(link, "body", None), _text_of(link)
        if not isinstance(body, dict):
            with suppress(ValueError, RecursionError):
                body, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        if isinstance(body, dict) and body:
            inner = body.get("error")
            return inner if isinstance(inner, dict) else {"message": inner, **body}
    return {}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _headers(error: BaseException) -> Mapping[str, str]:
    response_headers = getattr(getattr(error, "response", None), "headers", None)
    return kept_headers(error) or response_headers or {}


def _retry_after(headers: Mapping[str, str], body: Mapping[str, Any]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) / per_second
    if found := _RETRY_DELAY.search(json.dumps(body, default=str)):
        return float(found[1])
    try:
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
