"""A session's settings, such as its model and its mode."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Setting:
    """One option of a session, and its value now. `session.configure` changes it."""

    id: str
    name: str
    value: str | bool
    choices: dict[str, str] = field(default_factory=dict)
    """Each value that can be chosen, and its name. Empty for a boolean."""
    category: str = ""
    description: str = ""
    legacy: bool = field(default=False, repr=False)
    warning: str = field(default="", repr=False)
    """What the agent wants the user to know about the value."""

    @property
    def shown(self) -> str:
        if isinstance(self.value, bool):
            return "on" if self.value else "off"
        return self.choices.get(self.value, self.value)


class Settings:
    """All the options of one session."""

    def __init__(self) -> None:
        self.options: list[Setting] = []
        self.legacy: dict[str, Setting] = {}
        """By id, the mode and the model if the agent lists them in ACP's older way."""

    def all(self) -> list[Setting]:
        covered = {word for option in self.options for word in (option.id, option.category)}
        return self.options + [each for each in self.legacy.values() if each.id not in covered]

    @property
    def warnings(self) -> list[str]:
        return [option.warning for option in self.options if option.warning]

    def find(self, key: str) -> Setting | None:
        """Returns the setting with this id, or else with this category or name."""
        settings = self.all()
        exact = [s for s in settings if s.id == key]
        loose = [s for s in settings if key.lower() in (s.category, s.name.lower())]
        return next(iter(exact + loose), None)
