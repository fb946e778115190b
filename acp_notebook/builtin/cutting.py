"""Cuts text to size. Unlike the client's functions in `shapes`, these mask nothing.

A placeholder that was made in this process would mean nothing to the client, or another secret.
"""


def clip(text: str, limit: int) -> str:
    """Cuts a text to about `limit` characters: both its ends, and a line that counts the rest."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    """Returns the text on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
