"""What the built-in agent and the client both know. Neither imports the other."""

import os
from pathlib import Path

MODEL_VARIABLE = "ACP_NOTEBOOK_MODEL"
EXAMPLE_MODELS = "anthropic:claude-sonnet-5-5, openai:gpt-6.2-sol or ollama:qwen3"
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
}
"""By the provider's name, which is also the id of its sign-in method."""

# Our additions to ACP. docs/reference.md describes them.
QUOTA_SPENT = 402
"""The code of the error for an account that has no quota or credit left."""
ROW = "_acp_notebook/row"
"""In the `_meta` of `session/new`: it is for one row, with these `tools` and this `schema`."""
ENDS_FIXED_TEXT = "_acp_notebook/endsFixedText"
"""In the `_meta` of a prompt's block: all the rows of a batch begin alike up to here."""
WARNING = "_acp_notebook/warning"
"""In the `_meta` of a config option: what the user should know about its value."""
REPLACES_MESSAGE = "_acp_notebook/replacesMessage"
"""In the `_meta` of a thought: the id of the message that has turned out to be this thought."""


def project_instructions(folder: Path) -> list[Path]:
    """Returns where an `AGENTS.md` would count for a folder, from its repository's root down."""
    folders = [folder, *folder.parents]
    depth = next((n for n, each in enumerate(folders) if os.path.exists(each / ".git")), 0)
    return [each / "AGENTS.md" for each in folders[depth::-1]]
