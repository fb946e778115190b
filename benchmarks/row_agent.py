"""An ACP agent that answers each prompt after a fixed time: `row_agent.py SECONDS`."""

import json
import sys
import threading
from itertools import count
from typing import Any

_writing = threading.Lock()


def send(*messages: dict[str, Any]) -> None:
    with _writing:
        sys.stdout.write("".join(json.dumps({"jsonrpc": "2.0", **m}) + "\n" for m in messages))
        sys.stdout.flush()


def answer(request: dict[str, Any]) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "true"}}
    params = {"sessionId": request["params"]["sessionId"], "update": update}
    ending = {"id": request["id"], "result": {"stopReason": "end_turn"}}
    send({"method": "session/update", "params": params}, ending)


def main(seconds: float) -> None:
    hello = {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"close": {}}}}
    numbers = count()
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "session/prompt" and seconds:
            threading.Timer(seconds, answer, [request]).start()
        elif request["method"] == "session/prompt":
            answer(request)
        elif request["method"] == "session/new":
            send({"id": request["id"], "result": {"sessionId": str(next(numbers))}})
        elif "id" in request:
            send(
                {"id": request["id"], "result": hello if request["method"] == "initialize" else {}}
            )


if __name__ == "__main__":
    main(float(sys.argv[1]))
