"""Changes a session's settings, by whichever method the agent has for them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from acp_notebook.engine.connection import Connection
from acp_notebook.errors import Unsupported, UsageError, did_you_mean
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.form_fields import parse_boolean
from acp_notebook.protocol.v1.settings import read_settings
from acp_notebook.transcript.options import Setting, Settings


def find_setting(settings: Settings, key: str) -> Setting:
    """Returns the option that `key` names, or raises with a list of those that there are."""
    if setting := settings.find(key):
        return setting
    known = [setting.id for setting in settings.all()]
    if not known:
        raise Unsupported("This agent does not offer any options.")
    guess = did_you_mean(key, known)
    raise UsageError(f'There is no option "{key}".{guess} The options are {", ".join(known)}.')


def is_a_mode(setting: Setting) -> bool:
    return "mode" in (setting.id, setting.category)


def _read_value(setting: Setting, typed: str | bool) -> str | bool:
    """Returns the value that the user means, who may give its name and use any case."""
    word = str(typed)
    if isinstance(setting.value, bool):
        try:
            return parse_boolean(word)
        except ValueError:
            raise UsageError(f'{setting.id} is either on or off, not "{word}".') from None
    if word in setting.choices:
        return word
    fitting = [
        value
        for value, name in setting.choices.items()
        if word.lower() in (value.lower(), name.lower())
    ]
    if len(fitting) == 1:
        return fitting[0]
    values = list(setting.choices)
    listed = ", ".join(values[:20])
    if len(values) > 20:
        listed += ", ..."
    raise UsageError(
        f'"{word}" is not a value of {setting.id}.{did_you_mean(word, values)} Use one of {listed}.'
    )


@dataclass
class OptionSetter:
    """Sets the options of one open session."""

    connection: Connection
    session_id: str
    settings: Settings
    timeout: float

    async def switch_model(self, model: str | bool, others: Mapping[str, str | bool]) -> None:
        """Sets the model, and then those of the other options that it has reset and still has."""
        model_id, _ = await self.set("model", model)
        for id, value in others.items():
            now = self.settings.find(id)
            is_reset = id != model_id and now is not None and now.value != value
            if now and is_reset and (isinstance(value, bool) or value in now.choices):
                await self.set(id, value)

    async def set(self, key: str, typed: str | bool) -> tuple[str, str | bool]:
        """Returns the option's id and the value that was sent."""
        setting = find_setting(self.settings, key)
        is_open = setting.id == "model" and self.connection.preset.takes_any_model
        value = typed if is_open else _read_value(setting, typed)
        call = agent_requests.set_option(self.session_id, setting, value)
        if setting.legacy:
            await self.connection.request(call, self.timeout)
            setting.value = value
            return setting.id, value
        on_result = partial(read_settings, self.settings)
        result = await self.connection.request(call, self.timeout, on_result)
        now = self.settings.find(setting.id)
        if now and not agent_requests.lists_options(result):
            now.value = value
        elif now and is_a_mode(now) and now.value != value:
            raise Unsupported(f'The agent went into the mode "{now.value}" instead of "{value}".')
        return setting.id, value
