"""Sorts the errors of a model's server by what can be done about them, and words them."""

from __future__ import annotations

import re

from acp import RequestError
from pydantic_ai import exceptions
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models import Model

from acp_notebook.builtin.abilities import Abilities
from acp_notebook.builtin.cutting import one_line
from acp_notebook.builtin.keys import without_keys
from acp_notebook.builtin.models import error, refused_key
from acp_notebook.builtin_terms import QUOTA_SPENT
from acp_notebook.shapes import as_text, dig

# Pydantic AI knows the hosted providers' words for a full context, and not these of local servers.
_OVERFLOW = re.compile(r"exceed_context_size|context (length|size)", re.IGNORECASE)
_CONTEXT = re.compile(r"(?:n_ctx\W+|context length (?:is|of only|of) )(\d+)")
_NOT_ABOUT_CONTENT = (exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError)


class BrokenOff(AgentRunError):
    """The stream ended early with no error, as when a gateway gives up on it."""


def _text_of(failure: AgentRunError) -> str:
    return f"{getattr(failure, 'body', None) or ''} {failure}"


def said_in(failure: AgentRunError) -> str:
    """Returns the server's own words, on one line."""
    body = getattr(failure, "body", None)
    message = as_text(dig(body, "message") or dig(body, "error", "message"))
    return one_line(without_keys(message or str(body or failure)), 250).rstrip(".")


def is_overflow(failure: AgentRunError) -> bool:
    is_known = isinstance(failure, exceptions.ModelContextWindowExceededError)
    return is_known or bool(_OVERFLOW.search(_text_of(failure)))


def context_named_in(failure: AgentRunError) -> int | None:
    match = _CONTEXT.search(_text_of(failure))
    return int(match[1]) if match else None


def refuses_content(failure: AgentRunError) -> bool:
    """Says whether the same request would fail again. llama.cpp refuses an image with a 500."""
    if isinstance(failure, exceptions.ModelServerError):
        return "image" in _text_of(failure)
    is_rejected = isinstance(failure, exceptions.ModelRequestRejectedError)
    return is_rejected and not (isinstance(failure, _NOT_ABOUT_CONTENT) or is_overflow(failure))


def passing_cause(failure: AgentRunError, *, was_reached: bool) -> str:
    """Returns a sentence on a failure that may pass, and "" for any other.

    A server that has never been reached is most likely not running, so that fails at once.
    """
    if is_overflow(failure) or refuses_content(failure):
        return ""
    match failure:
        case exceptions.ModelRateLimitError():
            return "The model has reached its rate limit."
        case exceptions.ModelUnavailableError() | exceptions.ModelServerError():
            return "The model is not available."
        case exceptions.ModelTimeoutError(phase="read"):  # It has been waited for long enough.
            return ""
        case exceptions.ModelConnectionError(phase=phase) if was_reached or phase != "connect":
            return "The connection to the model was lost."
        case exceptions.ModelEmptyResponseError() | BrokenOff():
            return "The model broke off its answer."
    return ""


def too_long(model: Model, abilities: Abilities, detail: str = "") -> RequestError:
    context = f", whose context is {abilities.context:,} tokens" if abilities.context else ""
    problem = f"The prompt is too long for {model.model_name}{context}{detail}"
    return error(
        -32602,
        f"{problem}. Send less, and leave out large attachments. {abilities.how_to_raise}".strip(),
    )


def explained(
    failure: AgentRunError, model: Model, abilities: Abilities, retired: str
) -> RequestError:
    """Returns the error for the client. `retired` is a sentence on the model, if it is that."""
    said = said_in(failure)
    name = model.model_name
    if is_overflow(failure):
        return too_long(model, abilities, f" ({said})")
    if refuses_content(failure):
        advice = "If other prompts fail too, begin a new session or choose another model"
        return error(-32602, f"{name} refused the request ({said}). {advice}")
    where = (model.base_url or model.system).rpartition("@")[2]
    match failure:
        case exceptions.ModelAuthenticationError():
            return refused_key(model.system, f" ({said})")
        case exceptions.ModelQuotaExceededError():
            advice = "Add credit there, wait for the quota to be renewed, or choose another model"
            return error(QUOTA_SPENT, f"Your quota at {model.system} is spent. {advice} ({said})")
        case exceptions.ModelConnectionError(phase="read" | "write"):
            return error(-32603, f"The model's server at {where} stopped answering. Try again")
        case exceptions.ModelConnectionError():
            advice = "Check the address and that it is running"
            return error(-32603, f"The model's server at {where} could not be reached. {advice}")
        case exceptions.ModelRateLimitError():
            return error(-32603, f"The rate limit of {name} still holds. Try again later ({said})")
        case exceptions.ModelNotFoundError() if retired:
            return error(-32602, f"{retired} Choose another model ({said})")
        case exceptions.ModelNotFoundError():
            return error(-32602, f"The server has no model {name}. Check the name ({said})")
        case BrokenOff():
            return error(-32603, f"{name} broke off its answer ({said}). Try again")
    return error(-32603, f"{name} failed. Try again, or choose another model ({said})")
