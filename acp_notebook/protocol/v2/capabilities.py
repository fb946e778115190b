"""What each side says about itself in v2's `initialize`."""

from __future__ import annotations

from acp_notebook.protocol.v1.agent_requests import CLIENT_INFO, Call
from acp_notebook.protocol.v1.capabilities import Hello, SignInMethod
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig

VERSION = 2
_BASELINE = (Method.LIST_SESSIONS, Method.LOAD_SESSION, Method.RESUME_SESSION, Method.CLOSE_SESSION)


def initialize() -> Call:
    capabilities: Json = {"auth": {"terminal": {}}, "elicitation": {"form": {}, "url": {}}}
    params = {"protocolVersion": VERSION, "info": CLIENT_INFO, "capabilities": capabilities}
    return Call(Method.INITIALIZE, params)


def is_v2(result: Json) -> bool:
    """Some v1 agents echo whatever version they are offered, so the shape must agree too."""
    return result.get("protocolVersion") == VERSION and "info" in result


def _sign_in_method(method: Json) -> SignInMethod:
    env = {as_text(each.get("name")): each.get("value") for each in as_dicts(method.get("env"))}
    return SignInMethod.read(method | {"id": method.get("methodId"), "env": env})


class HelloV2(Hello):
    @property
    def about(self) -> Json:
        return as_dict(self.raw.get("info"))

    @property
    def sign_in_methods(self) -> list[SignInMethod]:
        return [_sign_in_method(method) for method in as_dicts(self.raw.get("authMethods"))]

    @property
    def prompt_content(self) -> Json:
        kinds = as_dict(dig(self.raw, "capabilities", "session", "prompt"))
        return {kind: marker is not None for kind, marker in kinds.items()}

    @property
    def takes_added_folders(self) -> bool:
        return self.advertises("additionalDirectories")

    @property
    def takes_a_system_prompt(self) -> bool:
        return self.advertises("systemPrompt")

    def offers(self, method: Method) -> bool:
        if method == Method.LOGOUT:
            return bool(self.sign_in_methods)
        if method in _BASELINE:
            return self.advertises()
        return self.advertises(method.removeprefix("session/"))

    def offers_mcp_over(self, transport: str) -> bool:
        return self.advertises("mcp", transport)

    def advertises(self, *path: str) -> bool:
        return dig(self.raw, "capabilities", "session", *path) is not None
