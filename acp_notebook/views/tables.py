"""A small table of texts, as HTML and as plain text."""

from __future__ import annotations

from acp_notebook.views.fragments import escape, plain, tag


def table_html(rows: list[list[str]], *, has_labels: bool = True) -> str:
    """The first row names the columns. With `has_labels`, the first column names the rows."""

    def line(row: list[str], headings: int) -> str:
        names = ("th" if index < headings else "td" for index in range(len(row)))
        cells = zip(names, row, strict=True)
        return tag("tr", "".join(f"<{n}>{escape(cell)}</{n}>" for n, cell in cells))

    lines = (line(row, int(has_labels) if index else len(row)) for index, row in enumerate(rows))
    return tag("table", "".join(lines))


def table_text(rows: list[list[str]]) -> str:
    rows = [[plain(cell) for cell in row] for row in rows if row]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
