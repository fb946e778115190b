"""What the scripted model says to make each agent act, and the buttons that the agent offers."""

import json


def shell(agent, command):
    return {
        "opencode": {"tool": "bash", "args": {"command": command, "description": "Run it"}},
        "claude": {"tool": "Bash", "args": {"command": command}},
        "codex": {
            "tool": "exec_command",
            "args": {
                "cmd": command,
                "sandbox_permissions": "require_escalated",
                "justification": "?",
            },
        },
        "gemini": {"tool": "run_shell_command", "args": {"command": command}},
        "qwen": {"tool": "run_shell_command", "args": {"command": command}},
        "builtin": {"tool": "run_command", "args": {"command": command}},
        "vibe": {"tool": "bash", "args": {"command": command}},
        "fast-agent": {"tool": "execute", "args": {"command": command}},
    }[agent.replace("kilo", "opencode")]


def edit(agent, path):
    change = {"file_path": str(path), "old_string": "two", "new_string": "2"}
    patch = f"*** Begin Patch\n*** Update File: {path.name}\n@@\n-two\n+2\n*** End Patch"
    return {
        "opencode": [
            {"tool": "edit", "args": {"filePath": str(path), "oldString": "two", "newString": "2"}}
        ],
        "claude": [
            {"tool": "Read", "args": {"file_path": str(path)}},
            {"tool": "Edit", "args": change},
        ],
        "codex": [{"tool": "exec_command", "args": {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}}],
        "gemini": [{"tool": "replace", "args": change | {"instruction": "Use a digit"}}],
        "qwen": [
            {"tool": "read_file", "args": {"file_path": str(path)}},
            {"tool": "edit", "args": change},
        ],
        "builtin": [{"tool": "edit_file", "args": {"path": path.name, "old": "two", "new": "2"}}],
        "vibe": [{"tool": "edit", "args": change}],
        "fast-agent": [
            {"tool": "write_text_file", "args": {"path": str(path), "content": "one\n2\n"}}
        ],
    }[agent.replace("kilo", "opencode")]


BUTTONS = {
    "opencode": ("Allow once", "Reject"),
    "claude": ("Yes", "No"),
    "codex": ("Yes, proceed", "No, and tell Codex what to do differently"),
    "gemini": ("Allow", "Reject"),
    "qwen": ("Allow", "Reject"),
    "vibe": ("Allow once", "Deny"),
    "fast-agent": ("Allow Once", "Reject Once"),
    "builtin": ("Allow once", "Reject"),
    "kilo": ("Allow once", "Reject"),
}
MODES = {"vibe": "ask"}
"""For an agent that starts in a mode that does not ask, one that does."""


def python(agent, code):
    arguments = {"code": code}
    if agent == "qwen":
        call = {"name": "mcp__notebook__run_python", "arguments": arguments}
        return [
            {"tool": "tool_search", "args": {"query": "run_python"}},
            {"tool": "tool_call", "args": call},
        ]
    if agent == "vibe":
        script = f"async function main() {{ return await tools.mcp_notebook.run_python({json.dumps(arguments)}) }}"
        return [{"tool": "run_typescript", "args": {"code": script}}]
    return [{"tool": "run_python", "args": arguments}]
