"""Checks what we send against the official JSON schema."""

import json
from functools import cache

from jsonschema import Draft202012Validator

from tests.support import ROOT

# We use these knowing that the stable schema lacks them.
UNSTABLE = {"session/fork", "mcp/message"}
# One is older than the schema, and the conformance check sends the other on purpose.
UNKNOWN = {"session/set_model", "no/such_method"}


@cache
def definitions(name="schema.json", version=1):
    path = ROOT / "node_modules" / "@agentclientprotocol" / "sdk" / "schema" / f"v{version}" / name
    return json.loads(path.read_bytes())["$defs"]


@cache
def validator(method, endings, unstable, version):
    defs = definitions("schema.unstable.json" if unstable else "schema.json", version)
    (name,) = (n for n, d in defs.items() if d.get("x-method") == method and n.endswith(endings))
    return Draft202012Validator({"$defs": defs, "$ref": f"#/$defs/{name}"}), defs[name]


def validate(message, version=1):
    """A response must carry the method that it `answers`."""
    assert message["jsonrpc"] == "2.0"
    method = message.get("method") or message["answers"]
    if "error" in message:
        assert type(message["error"]["code"]) is int and message["error"]["message"]
    elif not method.startswith("_") and method not in UNKNOWN:
        is_reply = "result" in message
        body = message["result" if is_reply else "params"]
        ending = "Response" if is_reply else "Request" if "id" in message else "Notification"
        if method == "initialize":
            version = 2 if "info" in body else 1
        over_acp = any(server.get("type") == "acp" for server in body.get("mcpServers", []))
        check, definition = validator(method, ending, method in UNSTABLE or over_acp, version)
        check.validate(body)
        if not definition.keys() & {"anyOf", "oneOf"}:  # The schema itself allows a misspelt key.
            assert body.keys() <= definition["properties"].keys()
