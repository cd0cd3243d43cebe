"""Tokens, each of which opens one seat or one participant's part in a study. Only their hashes are kept."""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import os
import re
import secrets
from pathlib import Path
from typing import Literal

from pairlab.config import data_folder
from pairlab.data import Data
from pairlab.files import write_atomic

_NAME_LENGTH = 12

Kind = Literal["seat", "participant"]


class TokenRecord(Data):
    format: int = 1
    kind: Kind
    folder: Path
    """The session's or the study's folder."""
    holder: str
    """A seat's name or a participant's code."""
    digest: str


def issue_token(kind: Kind, folder: Path, holder: str) -> str:
    """Any earlier token of this holder stops working."""
    file = _file_of(folder, holder)
    token = file.stem + secrets.token_hex(12)
    ticket = TokenRecord(kind=kind, folder=folder.resolve(), holder=holder, digest=_digest(token))
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomic(file, ticket.model_dump_json())
    return token


def has_token(folder: Path, holder: str) -> bool:
    return _file_of(folder, holder).exists()


def revoke_token(folder: Path, holder: str) -> None:
    _file_of(folder, holder).unlink(missing_ok=True)


def revoke_tokens_of(folder: Path) -> None:
    """Revoke every holder's token for this folder."""
    for file in _file("any").parent.glob("*.json"):
        with contextlib.suppress(OSError, ValueError):
            if TokenRecord.model_validate_json(file.read_bytes()).folder == folder.resolve():
                file.unlink()


def redeem(token: str) -> TokenRecord | None:
    token = token.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{36}", token):
        return None
    try:
        ticket = TokenRecord.model_validate_json(_file(token[:_NAME_LENGTH]).read_bytes())
    except (OSError, ValueError):
        return None
    return ticket if hmac.compare_digest(ticket.digest, _digest(token)) else None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _file_of(folder: Path, holder: str) -> Path:
    return _file(hashlib.sha256(os.fsencode(f"{folder.resolve()}\0{holder}")).hexdigest()[:_NAME_LENGTH])


def _file(name: str) -> Path:
    return data_folder() / "tokens" / f"{name}.json"
