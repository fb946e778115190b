"""Acts on what the user does in the live view of a turn."""

from __future__ import annotations

from acp_notebook.engine.control import Control
from acp_notebook.messages.canvas import AnswerClick, CanvasMessage, HunksRejected
from acp_notebook.permissions.deciding import Answer
from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.transcript.states import StopCause
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.live import LiveTurn


def answer_question(turn: Transcript, questions: OpenQuestions, click: AnswerClick) -> None:
    """Answers an open question with the option that was clicked, and what was typed for it."""
    typed = click.get("values", {})
    for question in (each for call in turn.tool_calls for each in call.open_questions):
        for index, option in enumerate(question.options):
            if (question.id, str(index)) == (click["id"], click["value"]):
                answer = Answer(option.id, typed.get("reason", ""), typed.get("edited"))
                questions.answer(question.id, answer)


def narrow_question(turn: Transcript, choice: HunksRejected) -> None:
    """The kernel holds the choice, so that it counts in every window and after a reload."""
    for call in turn.tool_calls:
        for question in (each for each in call.open_questions if each.id == choice["id"]):
            question.narrow(choice["source"])
            turn.changed(call)


def act_on(message: CanvasMessage, turn: Transcript, control: Control, live: LiveTurn) -> None:
    match message["act"]:
        case "sync":
            live.sync()
        case "stop":
            control.stop_now(StopCause.BUTTON)
        case "skip" if turn.skip:
            turn.skip()
        case "form":
            answer = {"action": message["value"], "values": message.get("values")}
            control.questions.answer(message["id"], answer)
        case "answer":
            answer_question(turn, control.questions, message)
        case "narrow":
            narrow_question(turn, message)
        case "steer":
            control.add_text(message["values"]["text"])
        case "draft":
            control.note_draft(message["values"]["text"])
