"""A session's settings, from `configOptions` or from the older `modes` and `models`."""

from __future__ import annotations

from dataclasses import dataclass, field

from acp_notebook.shapes import Json, as_dict, as_dicts, as_text


@dataclass
class Setting:
    id: str
    name: str
    value: str | bool
    choices: dict[str, str] = field(default_factory=dict)
    """Each value that can be chosen, and its name. Empty for a boolean."""
    category: str = ""
    description: str = ""
    legacy: bool = field(default=False, repr=False)

    @property
    def shown(self) -> str:
        if isinstance(self.value, bool):
            return "on" if self.value else "off"
        return self.choices.get(self.value, self.value)


def _names(items: list[Json], key: str) -> dict[str, str]:
    return {as_text(i.get(key)): as_text(i.get("name")) or as_text(i.get(key)) for i in items}


def _from_option(option: Json) -> Setting | None:
    value, key = option.get("currentValue"), as_text(option.get("id"))
    if option.get("type") not in ("select", "boolean") or not isinstance(value, str | bool):
        return None
    choices = [
        choice
        for item in as_dicts(option.get("options"))
        for choice in (as_dicts(item["options"]) if "options" in item else [item])
    ]
    return Setting(
        key,
        as_text(option.get("name")) or key,
        value,
        _names(choices, "value"),
        as_text(option.get("category")),
        as_text(option.get("description")),
    )


class Settings:
    def __init__(self) -> None:
        self._options: list[Setting] = []
        self._legacy: list[Setting] = []

    def take(self, result: Json) -> None:
        """Reads whatever settings a response or an update carries."""
        if result.get("configOptions") is not None:
            found = map(_from_option, as_dicts(result["configOptions"]))
            self._options = [setting for setting in found if setting]
        for key, id_key in (("model", "modelId"), ("mode", "id")):
            if state := as_dict(result.get(key + "s")):
                name = key.title()
                choices = _names(as_dicts(state.get(f"available{name}s")), id_key)
                value = as_text(state.get(f"current{name}Id"))
                self._legacy = [s for s in self._legacy if s.id != key]
                self._legacy.append(Setting(key, name, value, choices, key, legacy=True))

    def all(self) -> list[Setting]:
        covered = {word for s in self._options for word in (s.id, s.category)}
        return self._options + [s for s in self._legacy if s.id not in covered]

    def find(self, key: str) -> Setting | None:
        """The setting with this id, or else with this category or name."""
        settings = self.all()
        exact = [s for s in settings if s.id == key]
        loose = [s for s in settings if key.lower() in (s.category, s.name.lower())]
        return next(iter(exact + loose), None)
