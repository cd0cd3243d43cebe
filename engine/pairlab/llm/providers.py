"""The common providers, the variables that hold their keys, and the masking of keys in text."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Shorter values are settings such as "true" or "4096", and masking them would garble the text.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Provider:
    name: str
    variable: str
    models: tuple[str, ...]


PROVIDERS = (
    Provider("Anthropic", "ANTHROPIC_API_KEY", ("anthropic/claude-sonnet-5-5", "anthropic/claude-opus-5-5")),
    Provider("OpenAI", "OPENAI_API_KEY", ("openai/gpt-6.1-sol", "openai/gpt-6-luna")),
    Provider("Gemini", "GEMINI_API_KEY", ("gemini/gemini-3.8-flash", "gemini/gemini-3.1-pro-preview")),
    Provider("DeepSeek", "DEEPSEEK_API_KEY", ("deepseek/deepseek-v4-pro", "deepseek/deepseek-v4-flash")),
    Provider("Mistral", "MISTRAL_API_KEY", ("mistral/mistral-large-latest",)),
    Provider("xAI", "XAI_API_KEY", ("xai/grok-4.7",)),
)


def found_providers() -> tuple[Provider, ...]:
    return tuple(provider for provider in PROVIDERS if os.environ.get(provider.variable, "").strip())


def mask_secrets(text: str, key_variable: str | None = None) -> str:
    """Replace the value of each variable that holds a secret, and of `key_variable`, with its name."""
    secrets = {
        value.strip(): name
        for name, value in os.environ.items()
        if name == key_variable or (_SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST_SECRET)
    }
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    if not longest_first:
        return text
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: f"[{secrets[found[0]]}]", text)
