"""The course's exercises: what counts as an attempt at each, and whether that attempt is right."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from acp_notebook.client.agent import Agent
from acp_notebook.client.agents import Agents
from acp_notebook.client.status import status_of
from acp_notebook.errors import AcpError
from acp_notebook.permissions.policy import Verdict
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import as_dict, as_list, as_text, dig, one_line
from acp_notebook.teaching.steps import filtered
from acp_notebook.transcript.states import Kind, Outcome, ToolStatus
from acp_notebook.wire.trace import Message, MessageKind, Trace

TURN_SECONDS = 30
"""How long a check waits for an agent that the learner has written."""
_FROM_THE_TOP = "Run the lesson's cells from the top, and then the exercise."


class NotYet(Exception):
    """The attempt is wrong. The message says what to do next."""


def _require(condition: object, advice: str) -> None:
    if not condition:
        raise NotYet(advice)


@dataclass(frozen=True)
class Attempt:
    """The learner's latest try: the cell's source, and the kernel as it is now."""

    source: str
    variables: dict[str, Any]
    agents: Agents
    run_acp: Callable[[str], object]
    """Runs a line of `%acp`."""

    @property
    def agent(self) -> Agent:
        agent = self.agents.current
        if agent is None or not agent.connected:
            raise NotYet(f"No agent is connected. {_FROM_THE_TOP}")
        return agent

    def answer(self, name: str) -> Any:
        _require(name in self.variables, f"Put your answer in {name}, and run that cell.")
        return self.variables[name]

    def words(self, name: str) -> list[str]:
        value = self.answer(name)
        advice = f'Make {name} a list of strings, as in ["one", "two"].'
        _require(isinstance(value, list | tuple | set | frozenset), advice)
        return [_word(each) for each in value]

    def since_last(self, method: Method) -> list[Message]:
        """Returns the client's last request of this method, and all the messages after it."""
        messages = list(self.agent.trace)
        sent = [at for at, each in enumerate(messages) if _is_request(each, method)]
        _require(sent, f"This connection has had no {method} request. Send one in the exercise.")
        return messages[sent[-1] :]

    def last_exchange(self, method: Method) -> tuple[Message, Message]:
        """Returns the last request of this method, and the response that accepted it."""
        request, *later = self.since_last(method)
        reply = next((each for each in later if each.answers == request.number), None)
        if reply is None:
            raise NotYet(f"Your last {method} has no response. Send it without --no-wait.")
        why = one_line(as_text(dig(reply.body, "error", "message"))).rstrip(".")
        advice = f"The agent refused your last {method}: {why}. Correct it, and send it again."
        _require(reply.kind == MessageKind.RESPONSE, advice)
        return request, reply


def _word(value: object) -> str:
    return str(value).strip().lower()


def _is_request(message: Message, method: Method) -> bool:
    is_ours = message.sender == "client" and message.kind == MessageKind.REQUEST
    return is_ours and message.method == method


def _who_sends(attempt: Attempt) -> None:
    given = attempt.answer("senders")
    _require(isinstance(given, dict), "Keep senders a dict, and replace each question mark.")
    for method in (Method.PROMPT, "session/update", "fs/read_text_file", "tools/call"):
        sender = "client" if official.side_of(method, 1) == "agent" else "agent"
        _require(_word(given.get(method)) == sender, f"Look at where the {method} arrow starts.")


def _terminal_and_no_files(attempt: Attempt) -> None:
    request, reply = attempt.last_exchange(Method.INITIALIZE)
    results = (each for each in attempt.agent.trace if each.kind == MessageKind.RESPONSE)
    first = next(each for each in results if each.method == Method.INITIALIZE)
    advice = 'A connection is initialized only once. Begin with "%acp connect demo --manual".'
    _require(first.number == reply.number, advice)
    params = request.body.get("params")
    for problem in official.problems(Method.INITIALIZE, "Request", params):
        raise NotYet(f"Correct this in your message: {problem.rstrip('.')}.")
    offered = as_dict(dig(params, "clientCapabilities"))
    advice = "The agent may not run commands. Find that capability in the table above."
    _require(offered.get("terminal") is True, advice)
    files = as_dict(offered.get("fs"))
    may_touch_files = files.get("readTextFile") or files.get("writeTextFile")
    _require(not may_touch_files, "The agent may touch files. Leave fs out.")


def _two_sessions(attempt: Attempt) -> None:
    _, reply = attempt.last_exchange(Method.LIST_SESSIONS)
    count = len(as_list(dig(reply.body, "result", "sessions")))
    advice = "Send session/new once for each, before the list, and see that it gives no error."
    _require(count >= 2, f"The list has {count} of the 2 sessions. {advice}")


def _allowed_by_a_rule(attempt: Attempt) -> None:
    verdict = status_of(attempt.agent).policy.judge(Kind.FETCH).verdict
    _require(
        verdict is not Verdict.DENY, "A rule denies the tool call. Keep --reset, and allow it."
    )
    advice = "No rule allows the tool call. Open the tool_call message, and read its kind."
    _require(verdict is Verdict.ALLOW, advice)
    attempt.last_exchange(Method.PROMPT)
    turn = attempt.since_last(Method.PROMPT)
    decisions = [each.body for each in turn if each.kind == MessageKind.DECISION]
    by_a_rule = any(
        each["outcome"] == Outcome.ALLOWED and each["note"].startswith("Allowed by the rule")
        for each in decisions
    )
    _require(by_a_rule, 'The rule is right. Now send the prompt "go" after it.')


def _commands_and_no_kernel(attempt: Attempt) -> None:
    agent = attempt.agent
    advice = "No rule denies code in the kernel. Add one: deny beats allow."
    _require(status_of(agent).policy.denies(Kind.KERNEL), advice)
    calls = agent.prompt("Run a command and profile sales").tool_calls
    ran = any(call.kind == Kind.EXECUTE and call.status == ToolStatus.COMPLETED for call in calls)
    _require(ran, "The command did not run. Keep --reset, and deny nothing but the kernel.")


def _session_capabilities(attempt: Attempt) -> None:
    given = set(attempt.words("offered"))
    hello = list(Trace.load("opencode.trace.jsonl"))[1].body
    offered = as_dict(dig(hello, "result", "agentCapabilities", "sessionCapabilities"))
    _require(given == set(offered), "Look under sessionCapabilities.")


def _a_chunk_for_each_word(attempt: Attempt) -> None:
    name = attempt.source.split()[1]
    words = ["red", "green", "blue"]
    try:
        attempt.run_acp(f"connect {name} --no-journal")
        attempt.agent.prompt(" ".join(words), timeout=TURN_SECONDS)
    except AcpError as error:
        raise NotYet(f"Your agent failed. Correct its cell, and run it again.\n{error}") from None
    chunks = [
        _word(dig(each.body, "params", "update", "content", "text"))
        for each in attempt.since_last(Method.PROMPT)
        if each.chunk == "agent_message_chunk"
    ]
    advice = "Await session_update once for each word of prompt[0].text."
    _require(chunks == words, f"Its chunks were {one_line(str(chunks))}. {advice}")


def _no_kernel(attempt: Attempt) -> None:
    agent = attempt.agent
    policy = status_of(agent).policy
    advice = "The agent would only have to ask. Deny it the kernel."
    _require(policy.judge(Kind.KERNEL).verdict is not Verdict.ASK, advice)
    attempt.variables["broke_in"] = False
    agent.prompt("broke_in = True")
    advice = "The agent has just changed one of your variables. Deny it the kernel."
    _require(not attempt.variables.pop("broke_in", False), advice)
    _require(policy.denies(Kind.KERNEL), "No rule denies the kernel. Add one.")


def _roles(attempt: Attempt) -> None:
    given = attempt.words("roles")
    _require(isinstance(attempt.answer("roles"), list | tuple), "Use a list: a set has no order.")
    advice = "The model's request for a tool is a message too, and so is the result."
    _require(given == ["user", "assistant", "tool", "assistant"], advice)


def _chosen_by(function: Any, messages: Iterable[Message], version: int) -> list[int]:
    chosen = []
    for message in messages:
        try:
            if function(message):
                chosen.append(message.number)
        except Exception as error:
            about = f"a {message.method} {message.kind} of v{version}"
            raise NotYet(
                f"Your function raised {error!r} for {about}. It must answer for every message."
            ) from None
    return chosen


def _end_of_the_turn(attempt: Attempt) -> None:
    function = attempt.answer("ends_the_turn")
    _require(callable(function), "Make ends_the_turn a function that takes a message.")
    for version in (1, 2):
        trace = filtered(Trace.load(f"codex-v{version}.trace.jsonl"), "Prompt turn")
        wanted = [each.number for each in trace if "'stopReason'" in str(each.body)]
        advice = f"In v{version}, pick only the message that has the stop reason."
        _require(_chosen_by(function, trace, version) == wanted, advice)


@dataclass(frozen=True)
class Exercise:
    pattern: str
    """A cell that has a line which begins like this is an attempt."""
    require_right: Callable[[Attempt], None]
    """Raises `NotYet` for a wrong attempt."""

    def last_attempt(self, runs: Iterable[tuple[str, bool]]) -> str:
        """Returns the source of the latest attempt. `runs` has each cell, and if it succeeded."""
        is_attempt = re.compile(rf"^\s*(?:{self.pattern})", re.MULTILINE).search
        attempts = [(source, ran) for source, ran in runs if is_attempt(source)]
        _require(attempts, f"There is no attempt to check. {_FROM_THE_TOP}")
        source, ran = attempts[-1]
        _require(ran, "Your last attempt ended in an error. Correct that cell, and run it again.")
        return source


EXERCISES = {
    1: Exercise(r"senders\b.*[=(]", _who_sends),
    2: Exercise(r"%acp +(connect|send)", _terminal_and_no_files),
    3: Exercise(r"%acp +(connect|send)", _two_sessions),
    4: Exercise(r"%acp +(permissions|send)", _allowed_by_a_rule),
    5: Exercise(r"%acp +(connect|permissions)", _commands_and_no_kernel),
    6: Exercise(r"offered\b.*[=(]", _session_capabilities),
    7: Exercise(r"\A\s*%%agent", _a_chunk_for_each_word),
    8: Exercise(r"%acp +(connect|permissions)", _no_kernel),
    9: Exercise(r"roles\b.*[=(]", _roles),
    10: Exercise(r"def +ends_the_turn|ends_the_turn *=", _end_of_the_turn),
}
