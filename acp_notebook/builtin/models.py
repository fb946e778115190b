"""Finds a model by its name, and knows its key, its price and whether it is retired."""

from __future__ import annotations

import asyncio
import contextlib
import os
from datetime import date
from functools import cache

from acp import RequestError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider

from acp_notebook.builtin.cutting import one_line
from acp_notebook.builtin.keys import without_keys
from acp_notebook.builtin_terms import EXAMPLE_MODELS, KEY_VARIABLES

CHECK_SECONDS = 10


def error(code: int, text: str) -> RequestError:
    return RequestError(code, without_keys(text))


def sign_in_error(provider: str, text: str) -> RequestError:
    """Returns the error that asks for a sign-in, with only this provider's method."""
    provider = provider.partition("-")[0]
    if provider not in KEY_VARIABLES:
        text += f". Set the key of {provider} in the environment, and start the agent again"
    methods = [{"id": provider}] if provider in KEY_VARIABLES else []
    return RequestError(-32000, without_keys(text), {"authMethods": methods})


def refused_key(provider: str, detail: str = "") -> RequestError:
    where = f" in {KEY_VARIABLES[provider]}" if provider in KEY_VARIABLES else ""
    return sign_in_error(provider, f"{provider} refused the key{where}{detail}")


@cache
def find_model(name: str) -> Model:
    """Returns the model. It is cached, so that all sessions share one connection pool."""
    if ":" not in name:
        problem = f'"{name}" names no provider' if name else "No model has been chosen"
        raise error(-32602, f"{problem}. Use --model PROVIDER:NAME, such as {EXAMPLE_MODELS}")
    try:
        model = infer_model(name)
    except ImportError as missing:
        raise error(-32602, f"{name} needs another package: {one_line(str(missing))}") from None
    except Exception as failure:  # Each provider's library has its own errors.
        said = str(failure).partition(" or pass it")[0].partition("\n")[0]
        if "API_KEY" in str(failure):
            provider = name.partition(":")[0]
            raise sign_in_error(provider, f"there is no key for {name}. {said}") from None
        raise error(-32602, f"{name} cannot be used: {said}") from None
    if speaks_chat_completions(model):
        from acp_notebook.builtin.chat_streams import with_calls_kept_apart

        model = with_calls_kept_apart(model)
    # Turn off the SDK's silent retries. We retry ourselves, and show each wait.
    if hasattr(sdk := getattr(model, "client", None), "max_retries"):
        sdk.max_retries = 0  # type: ignore[union-attr]
    return model


def speaks_chat_completions(model: Model) -> bool:
    """Goes by the class's name, since importing it would load OpenAI's library for any model."""
    return any(kind.__name__ == "OpenAIChatModel" for kind in type(model).__mro__)


async def check_key(provider: str) -> None:
    """Raises if the key is missing or refused. Listing the provider's models costs nothing."""
    variable = KEY_VARIABLES.get(provider, "the provider's key")
    if not os.environ.get(variable):
        raise sign_in_error(provider, f"Set {variable} in the agent's environment")
    try:
        sdk = infer_provider(provider).client
        async with asyncio.timeout(CHECK_SECONDS):
            await (sdk.aio if provider == "google" else sdk).models.list()
    except Exception as failure:  # A gateway, or a restricted key, may not list models.
        if getattr(failure, "status_code", None) == 401 or "API_KEY_INVALID" in str(failure):
            raise refused_key(provider) from None


def retirement(name: str) -> tuple[str, str]:
    """Returns a sentence on a model's retirement, if one is announced, and its replacement."""
    try:
        found = find_model(name).profile.get("deprecation")
    except RequestError:  # The next prompt says what is wrong.
        found = None
    if found is None:
        return "", ""
    day = found.retirement_date
    if day is None:
        said = f"{name} is deprecated."
    else:
        said = f"{name} {'was' if day <= date.today() else 'will be'} retired on {day}."
    return said, f"{name.partition(':')[0]}:{found.replacement}" if found.replacement else ""


def cost_of(response: ModelResponse) -> float | None:
    """Returns the price in US dollars, if that of the model is known."""
    if response.usage.cost is not None:
        return float(response.usage.cost)
    with contextlib.suppress(LookupError, ValueError):  # An unknown model, or no counts.
        return float(response.cost().total_price)
    return None
