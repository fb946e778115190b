"""The options that the user has chosen for a session, which are set again whenever it opens."""

from __future__ import annotations

from collections.abc import Mapping

from acp_notebook.agents.launch import Launch
from acp_notebook.builtin_terms import EXAMPLE_MODELS
from acp_notebook.engine.configuring import OptionSetter, is_a_mode
from acp_notebook.errors import AuthRequired, RpcError, Unsupported, UsageError


class Choices:
    def __init__(self, configured: Mapping[str, str | bool]) -> None:
        self.inherited = dict(configured)
        """The options of `acp.json`, or of the session that this one was forked from."""
        self.as_typed = {key.lower(): str(value) for key, value in configured.items()}
        """All choices as they were spelled, which is the same with and without the agent."""
        self._chosen: dict[str, str | bool] = {}
        """The options that the user has set in this session."""
        self._unchecked: set[str] = set()
        """The chosen options that were set before the agent was there to check them."""

    def copy(self) -> Choices:
        twin = self.for_a_fork(self.inherited)
        for key, value in self._chosen.items():
            twin.keep(key, value, checked=key not in self._unchecked)
        return twin

    def for_a_fork(self, values: Mapping[str, str | bool]) -> Choices:
        """Returns the choices of a session that begins with these values of all the options."""
        twin = Choices(values)
        twin.as_typed = dict(self.as_typed)
        return twin

    def defer(self, key: str, value: str | bool) -> None:
        """Keeps a choice that the agent is not there to check yet."""
        self.keep(key, value, checked=False)
        self.as_typed[key.lower()] = str(value)

    def insist(self) -> None:
        """Makes a choice that cannot be set an error, where it would be only a warning."""
        self._unchecked.update(self._chosen)

    def keep(self, key: str, value: str | bool, *, checked: bool) -> None:
        """Keeps a choice. `checked` says that the agent has accepted it."""
        self._chosen.pop(key, None)  # The latest choice is applied last.
        self._chosen[key] = value
        if not checked:
            self._unchecked.add(key)

    async def apply(self, setter: OptionSetter, launch: Launch, warnings: list[str]) -> None:
        """Sets the options on a session that has just been opened, and adds to `warnings`."""
        settings = setter.settings
        wanted = [*self.inherited.items(), *self._chosen.items()]
        mode = settings.find("mode")
        if mode and not any(settings.find(key) is mode for key, _ in wanted):
            env = launch.users_environment
            asking = setter.connection.preset.asking_mode(str(mode.value), env, launch.roots.cwd)
            wanted.append((mode.id, asking))
        # The model decides which values the other options have, and may reset them.
        wanted.sort(key=lambda pair: settings.find(pair[0]) is not settings.find("model"))
        for key, value in wanted:
            setting = settings.find(key)
            try:
                if setting is None or setting.value != value:
                    await setter.set(key, value)
            except AuthRequired:
                raise
            except (UsageError, Unsupported, RpcError) as error:
                problem = f"{key} could not be set to {value}. {error}"
                is_mode = key == "mode" or (setting is not None and is_a_mode(setting))
                self._refuse_if_it_matters(key, problem, is_mode=is_mode)
                warnings.append(problem)
        self._unchecked.clear()
        model = settings.find("model")
        if setter.connection.preset.takes_any_model and model and not model.value:
            raise UsageError(
                "The built-in agent needs a model. "
                f"Add --model PROVIDER:NAME, such as {EXAMPLE_MODELS}."
            )

    def _refuse_if_it_matters(self, key: str, problem: str, *, is_mode: bool) -> None:
        """Raises where going on would answer another question, or act without asking."""
        if key in self._unchecked:
            self._unchecked.remove(key)
            del self._chosen[key]
            self.as_typed.pop(key.lower(), None)
            raise UsageError(f"{problem} Nothing was sent, and that choice is now dropped.")
        if is_mode:
            raise UsageError(f"{problem} Correct it where it is set, and connect again.")
