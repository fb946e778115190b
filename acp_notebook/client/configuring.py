"""Changes a session's settings, by whichever method the agent has for them."""

from __future__ import annotations

from acp_notebook.client.connection import Connection
from acp_notebook.errors import Unsupported, UsageError, did_you_mean
from acp_notebook.transcript.fields import parse_boolean
from acp_notebook.transcript.options import Setting, Settings


def find_setting(settings: Settings, key: str) -> Setting:
    if setting := settings.find(key):
        return setting
    if not (known := [setting.id for setting in settings.all()]):
        raise Unsupported("This agent does not offer any options.")
    guess = did_you_mean(key, known)
    raise UsageError(f'There is no option "{key}".{guess} The options are {", ".join(known)}.')


def _value(setting: Setting, typed: str | bool) -> str | bool:
    word = str(typed)
    if isinstance(setting.value, bool):
        try:
            return parse_boolean(word)
        except ValueError:
            raise UsageError(f'{setting.id} is either on or off, not "{word}".') from None
    if word in setting.choices:
        return word
    near = [v for v, name in setting.choices.items() if word.lower() in (v.lower(), name.lower())]
    if len(near) == 1:
        return near[0]
    values = list(setting.choices)
    listed = ", ".join(values[:20]) + (", ..." if len(values) > 20 else "")
    raise UsageError(
        f'"{word}" is not a value of {setting.id}.{did_you_mean(word, values)} Use one of {listed}.'
    )


async def configure(
    connection: Connection,
    session_id: str,
    settings: Settings,
    key: str,
    typed: str | bool,
    timeout: float,
) -> tuple[str, str | bool]:
    """Returns the option's id and the value that was sent."""
    setting = find_setting(settings, key)
    value, params = _value(setting, typed), {"sessionId": session_id}
    if setting.legacy:
        method = "session/set_mode" if setting.id == "mode" else "session/set_model"
        await connection.request(method, params | {f"{setting.id}Id": value}, timeout)
        setting.value = value
    else:
        change = {"configId": setting.id, "value": value}
        change |= {"type": "boolean"} if isinstance(value, bool) else {}
        method = "session/set_config_option"
        await connection.request(method, {**params, **change}, timeout, settings.take)
    return setting.id, value
