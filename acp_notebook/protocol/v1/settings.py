"""Reads a session's settings, from `configOptions` or from the older `modes` and `models`."""

from __future__ import annotations

from acp_notebook.builtin_terms import WARNING
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.transcript.options import Setting, Settings


def _names_by_value(items: list[Json], key: str) -> dict[str, str]:
    names = {}
    for item in items:
        value = as_text(item.get(key))
        names[value] = as_text(item.get("name")) or value
    return names


def _from_option(option: Json) -> Setting | None:
    value = option.get("currentValue")
    id = as_text(option.get("id"))
    if option.get("type") not in ("select", "boolean") or not isinstance(value, str | bool):
        return None
    choices = []
    for item in as_dicts(option.get("options")):
        is_group = "options" in item
        choices += as_dicts(item["options"]) if is_group else [item]
    return Setting(
        id,
        as_text(option.get("name")) or id,
        value,
        _names_by_value(choices, "value"),
        as_text(option.get("category")),
        as_text(option.get("description")),
        warning=as_text(dig(option, "_meta", WARNING)),
    )


def read_settings(settings: Settings, message: Json) -> None:
    """Updates `settings` with whichever of them a response or an update carries."""
    if message.get("configOptions") is not None:
        found = map(_from_option, as_dicts(message["configOptions"]))
        settings.options = [setting for setting in found if setting]
    if models := as_dict(message.get("models")):
        choices = _names_by_value(as_dicts(models.get("availableModels")), "modelId")
        value = as_text(models.get("currentModelId"))
        settings.legacy["model"] = Setting("model", "Model", value, choices, "model", legacy=True)
    if modes := as_dict(message.get("modes")):
        choices = _names_by_value(as_dicts(modes.get("availableModes")), "id")
        value = as_text(modes.get("currentModeId"))
        settings.legacy["mode"] = Setting("mode", "Mode", value, choices, "mode", legacy=True)
