"""A small table of texts, as HTML and as plain text."""

from __future__ import annotations

from acp_notebook.views.fragments import escape, plain, tag


def table_html(rows: list[list[str]]) -> str:
    """The first row names the columns, and the first column the rows."""

    def cells(row: list[str], *, is_heading: bool) -> str:
        names = ("td" if index and not is_heading else "th" for index in range(len(row)))
        return "".join(f"<{n}>{escape(cell)}</{n}>" for n, cell in zip(names, row, strict=True))

    lines = (tag("tr", cells(row, is_heading=not index)) for index, row in enumerate(rows))
    return tag("table", "".join(lines))


def table_text(rows: list[list[str]]) -> str:
    rows = [[plain(cell) for cell in row] for row in rows if row]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
