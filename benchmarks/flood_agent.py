"""An ACP agent that answers as fast as Python can. The prompt is `SHAPE COUNT [PER_SECOND]`."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any


def send(**message: Any) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def chunk(text: str) -> dict[str, Any]:
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def updates(shape: str, count: int) -> Iterator[dict[str, Any]]:
    if shape == "code":
        yield chunk("```python\n")
    for n in range(count):
        if shape == "tools":
            call = {"toolCallId": f"call-{n}", "title": f"Step {n}", "kind": "read"}
            yield {"sessionUpdate": "tool_call", **call, "rawInput": {"n": n}}
            yield {"sessionUpdate": "tool_call_update", **call, "status": "completed"}
        elif shape == "clock":
            yield chunk(f"t{time.time() * 1000:.0f}" + ("\n\n" if n % 40 == 39 else " "))
        elif shape == "code":
            yield chunk("x = 123\n")
        else:
            yield chunk("words.\n\n" if shape == "prose" and n % 50 == 49 else "a chunk ")


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "session/prompt":
            shape, count, *rate = request["params"]["prompt"][0]["text"].split()
            start = time.monotonic()
            for n, update in enumerate(updates(shape, int(count))):
                send(method="session/update", params={"sessionId": "s", "update": update})
                if rate:
                    time.sleep(max(0, start + n / float(rate[0]) - time.monotonic()))
        if "id" in request:
            result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
            send(id=request["id"], result=result)


if __name__ == "__main__":
    main()
