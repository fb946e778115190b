"""Copies the official schema into the package, without its prose."""

import json
from typing import Any

from tests.support import ROOT

SDK = ROOT / "node_modules" / "@agentclientprotocol" / "sdk"
PROTOCOL = ROOT / "acp_notebook" / "protocol"
COPIES = {number: PROTOCOL / f"v{number}" / "schema.json" for number in (1, 2)}


def rules(value: Any) -> Any:
    if isinstance(value, list):
        return [rules(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: rules(item)
        for key, item in value.items()
        if not (key in ("description", "title") and isinstance(item, str))
        and (not key.startswith("x-") or key in ("x-method", "x-side"))
    }


def text(number: int) -> str:
    version = json.loads((SDK / "package.json").read_bytes())["version"]
    source = json.loads((SDK / "schema" / f"v{number}" / "schema.unstable.json").read_bytes())[
        "$defs"
    ]
    credit = (
        f"The ACP v{number} schema of @agentclientprotocol/sdk {version}, by the Agent Client "
        "Protocol's authors, under the Apache License 2.0 (SCHEMA-LICENSE). "
        "Its descriptions were removed."
    )
    lines = (
        f"{json.dumps(k)}:{json.dumps(rules(v), separators=(',', ':'))}" for k, v in source.items()
    )
    return f'{{"$comment":{json.dumps(credit)},"$defs":{{\n' + ",\n".join(lines) + "\n}}\n"


if __name__ == "__main__":
    for number, copy in COPIES.items():
        copy.write_text(text(number), encoding="utf-8")
    (PROTOCOL / "SCHEMA-LICENSE").write_bytes((SDK / "LICENSE").read_bytes())
