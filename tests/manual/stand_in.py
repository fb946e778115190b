"""The puppet, giving the replies of story.py. It stands in for OpenCode in the manual's examples."""

import json
import sys

from tests.agents import puppet
from tests.manual import story


def prompt(params):
    text = params["prompt"][0]["text"]
    for reply in story.replies_to(text):
        if reply.get("without_tools"):
            puppet.say(json.dumps(json.loads(reply["text"][0])["value"]))
            puppet.update("usage_update", used=1, size=9, cost={"amount": 3e-4, "currency": "USD"})
        elif "text" in reply:
            puppet.say(reply["text"][0])
        elif reply["tool"] == "run_command":
            puppet.ask(title=reply["args"]["command"], rawInput=reply["args"])
        else:
            puppet.tool(reply["tool"], **reply["args"])
    return {"stopReason": "end_turn"}


if __name__ == "__main__":
    puppet.HELLO["agentInfo"]["name"] = "OpenCode"
    puppet.handlers["session/prompt"] = prompt
    puppet.listen(sys.stdin.buffer)
