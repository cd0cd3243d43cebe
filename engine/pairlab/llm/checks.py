"""What can be known of a model without asking anyone. Each function may block while litellm loads."""

from __future__ import annotations

import difflib
import os

from pairlab.config import ModelOptions
from pairlab.errors import InputError
from pairlab.llm.failures import describe
from pairlab.llm.litellm_loader import load_litellm
from pairlab.llm.request import api_key, model_parameters, supported_parameters
from pairlab.llm.route import Route, find_route, is_priced

# These also sign in through files and machine roles, so only a request can show that a key is missing.
_CLOUD_PROVIDERS = ("bedrock", "sagemaker", "vertex_ai")


class MissingKey(InputError):
    pass


def check_model(options: ModelOptions) -> None:
    """Raise an InputError for whatever is sure to make the first request fail."""
    route = find_route(options)
    if api_key(options) is None and (variable := _missing_key(route)):
        raise MissingKey(f"{options.model} needs a key; set {variable}")
    _check_sampling(options, route)


def has_price(options: ModelOptions) -> bool:
    return options.price is not None or is_priced(find_route(options))


def context_size(options: ModelOptions) -> int | None:
    return options.context_size or find_route(options).entry.get("max_input_tokens") or None


def _missing_key(route: Route) -> str | None:
    if route.provider in _CLOUD_PROVIDERS:
        return None
    # litellm takes a blank variable for a key, and lists every variable of a provider if one is missing.
    usual = f"{route.provider.upper()}_API_KEY"
    wanted: list[str] = load_litellm().validate_environment(route.model)["missing_keys"]
    names = [usual] if usual in wanted or usual in os.environ else wanted
    keys = [name for name in names if name.endswith(("_KEY", "_TOKEN"))]
    return next((name for name in keys if not os.environ.get(name, "").strip()), None)


def _check_sampling(options: ModelOptions, route: Route) -> None:
    litellm = load_litellm()
    parameters = model_parameters(options, route, None)
    supported = supported_parameters(route)
    # Names that litellm does not know go to the provider, since many have their own. A near miss is a typo.
    for name in options.sampling:
        nearest = difflib.get_close_matches(name.lower(), supported, n=1, cutoff=0.88)
        if nearest and name not in (*supported, *litellm.OPENAI_CHAT_COMPLETION_PARAMS):
            raise InputError(
                f"{options.model}: unknown sampling parameter {name}; did you mean {nearest[0]}?"
            )

    def refusal(without: str | None = None) -> Exception | None:
        kept = {name: value for name, value in parameters.items() if name != without}
        try:
            litellm.get_optional_params(model=route.name, custom_llm_provider=route.provider, **kept)
        except Exception as error:  # Each provider's mapping fails in its own way.
            return error
        return None

    if options.sampling and (error := refusal()):
        culprits = [name for name in options.sampling if refusal(without=name) is None]
        names = ", ".join(culprits or options.sampling)
        # The rest of litellm's message advises settings of its own.
        cause = describe(error, options).split(". ")[0]
        raise InputError(
            f"{options.model} cannot take the sampling of {names} ({cause}); change or remove it"
        )
