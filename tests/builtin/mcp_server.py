"""A stdio MCP server that needs no library, with its tools on two pages."""

import json
import os
import sys

PIXEL = sys.argv[1]
PAGES = {None: (["echo", "fail"], "2"), "2": (["picture", "exit", "odd.name"], None)}


def result_of(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
            "instructions": f"Greet with {os.environ.get('GREETING')} in {os.getcwd()}.",
        }
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        return {"tools": tools} | ({"nextCursor": cursor} if cursor else {})
    if params["name"] == "exit":
        sys.exit()
    text = (params.get("arguments") or {}).get("text", str(os.getpid()))
    content = [{"type": "text", "text": text}]
    if params["name"] == "picture":
        content.append({"type": "image", "data": PIXEL, "mimeType": "image/png"})
    return {"content": content, "isError": params["name"] == "fail"}


for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") in ("initialize", "tools/list", "tools/call"):
        reply = {"result": result_of(request["method"], request.get("params") or {})}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
