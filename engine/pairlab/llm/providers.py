"""The common providers, and the environment variables that hold their keys."""

from __future__ import annotations

import os
from dataclasses import dataclass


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
