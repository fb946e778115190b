"""What an agent is told of outputs: what the user sees, as bounded text and a few pictures."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from acp_notebook import limits
from acp_notebook.shapes import clip, counted, first_items
from acp_notebook.transcript.bundles import WIDGET, Image, image_of, text_of
from acp_notebook.transcript.charts import chart_text
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.screen import Screen, as_shown, with_repeats_counted
from acp_notebook.transcript.tool_calls import Display, Failure
from acp_notebook.workspace.widgets import widget_text

_CHANGES_IN_A_RESULT = 20


class Clear:
    """The code called `clear_output`."""


class ErrorText(str):
    """Text that was printed to stderr."""


class ProcessText(str):
    """Text from a child process or a C library, which bypasses `sys.stdout`."""


class ProcessErrorText(ProcessText, ErrorText):
    """The same for stderr."""


Event = str | Display | Failure | Clear
"""One thing that running code put out. A string is printed text."""


@dataclass(frozen=True)
class Result:
    """What a tool gives the agent."""

    text: str
    images: list[Image] = field(default_factory=list)
    failed: bool = False

    def after(self, preface: str) -> Result:
        """Returns the same result, with a text in front of its own."""
        return replace(self, text=preface + self.text)


def sendable(images: list[Image]) -> list[Image]:
    return [image for image in images if 0 < len(image[1]) <= limits.RESULT_IMAGE_CHARACTERS]


class Outputs:
    """The outputs of one cell or one run of code."""

    def __init__(self) -> None:
        self._parts: list[Screen | Display | Failure] = []
        self._left_out = 0

    def add(self, event: Event) -> None:
        parts = self._parts
        if isinstance(event, str):
            if not (parts and isinstance(screen := parts[-1], Screen)):
                parts.append(screen := Screen())
            screen.write(event, is_stderr=isinstance(event, ErrorText))
        elif isinstance(event, Clear):
            parts.clear()
            self._left_out = 0
        elif isinstance(event, Display) and (earlier := self._with_id(event.id)):
            parts[parts.index(earlier)] = event
        elif len(parts) < limits.SHOWN_OUTPUTS or isinstance(event, Failure):
            parts.append(event)
        else:
            self._left_out += 1

    def _with_id(self, id: str) -> Display | None:
        return next((p for p in self._parts if id and isinstance(p, Display) and p.id == id), None)

    @property
    def images(self) -> list[Image]:
        found = (image_of(part.data) for part in self._parts if isinstance(part, Display))
        return list(filter(None, found))

    def text(self, for_an_image: str = "") -> str:
        """Returns the text, not yet masked. `for_an_image` takes the place of an image's own."""
        texts = []
        for part in self._parts:
            if isinstance(part, Screen):
                texts.append(part.text)
            elif isinstance(part, Failure):
                texts.append(as_shown(part.traceback))
            elif for_an_image and image_of(part.data):
                texts += [for_an_image, chart_text(part.data)]  # JupyterLab saves a chart as both.
            else:
                data = part.for_the_agent or part.data
                texts.append(as_shown(widget_text(data) if WIDGET in data else text_of(data)))
        if self._left_out:
            texts.append(f"[Left out: {counted(self._left_out, 'further display')}.]")
        whole = "".join(text.removesuffix("\n") + "\n" for text in texts if text)
        return with_repeats_counted(whole).strip("\n")

    def result(self, run: Run) -> Result:
        """Returns what the agent is told of code that it ran: bounded, and with secrets masked."""
        images = self.images
        sent = sendable(images)[-limits.RESULT_IMAGES :]
        # The heading also stops agents from reading an output such as `2` as a JSON result.
        parts = ["The code ran." if run.ok else "The code failed."]
        if text := self.text():
            parts.append(clip(text, limits.RESULT_CHARACTERS))
        if len(images) > len(sent):
            parts.append(f"({len(images) - len(sent)} images were shown only to the user.)")
        if run.changed:
            named = first_items([str(each) for each in run.changed], _CHANGES_IN_A_RESULT)
            parts.append(f"Changed by this code: {'; '.join(named)}.")
        parts += [f"Warning: {each}" for each in first_items(run.warnings, _CHANGES_IN_A_RESULT)]
        if run.stale_modules:
            parts.append(run.stale_modules)
        return Result("\n".join(parts), sent, failed=not run.ok)
