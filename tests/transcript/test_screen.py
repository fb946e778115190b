"""What a model is given of printed text and of rich outputs."""

import io
import random

import pytest
from tqdm import tqdm

from acp_notebook.transcript.bundles import text_of
from acp_notebook.transcript.screen import Screen, as_shown, with_repeats_counted


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("1%\r2%\r3%\n", "3%\n"),
        ("a\r\nb\r\n", "a\nb\n"),
        ("done\r", "done"),
        ("\x1b[1;31mred\x1b[0m \x1b]8;;https://a.example\x1b\\link\x1b]8;;\x1b\\", "red link"),
        ("1/2\x08\x08\x082/2\n\nend", "2/2\n\nend"),
        ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\nb 2\n", "a 2\nb 2\n"),
    ],
)
def test_text_is_as_a_terminal_leaves_it_however_it_is_split(printed, shown):
    assert as_shown(printed) == shown
    screen = Screen()
    for character in printed:
        screen.write(character)
    assert screen.text == shown


def test_plain_text_passes_unchanged_in_any_pieces():
    chance = random.Random(1)
    for _ in range(20):
        text = "".join(chance.choices("ab\n", k=chance.randrange(6000)))
        cuts = sorted(chance.choices(range(len(text) + 1), k=chance.randrange(30)))
        screen = Screen()
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            screen.write(text[start:end])
        assert screen.text == text


def test_bars_inside_bars_never_overwrite_what_was_printed():
    screen = Screen()

    class Errors(io.StringIO):
        def write(self, text):
            screen.write(text, is_stderr=True)

    drawn = {"file": Errors(), "mininterval": 0, "miniters": 1}
    for epoch in tqdm(range(150), **drawn):
        for _ in tqdm(range(5), leave=False, **drawn):
            pass
        screen.write(f"loss {epoch}\n")
    lines = screen.text.splitlines()
    assert [line for line in lines if "loss" in line] == [f"loss {n}" for n in range(150)]
    assert len(lines) < 155 and "150/150" in screen.text


WARNING = "a.py:4: ConvergenceWarning: lbfgs failed.\n\nSee:\n    the manual\n  fit(X, y)\n"


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("0\n0\n0\n", "0\n0\n0\n"),
        ("a\n" + "again\n" * 99, "a\nagain\n[That line came 99 times in a row.]\n"),
        ("ping\npong\n" * 50, "ping\npong\n[Those 2 lines came 50 times in a row.]\n"),
        (f"{WARNING}1\n{WARNING}2\n", f"{WARNING}[That warning came 2 times.]\n1\n2\n"),
    ],
)
def test_repeats_are_counted(text, counted):
    assert with_repeats_counted(text) == counted


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ({"text/html": "<style>p {}</style><p>a &lt; b</p><script>x</script>c"}, "a < b\nc"),
        ({"text/html": "<tr><td colspan=2><div>a</div><td>b<tr><td>1"}, "a | | b\n1"),
        ({"text/latex": "$x$", "text/plain": "<IPython.core.display.Math object>"}, "$x$"),
        ({"application/json": {"a": 1}, "text/plain": "<JSON object>"}, '{"a": 1}'),
        ({"text/html": "<b>long</b>", "text/plain": "Ridge(alpha=2)"}, "Ridge(alpha=2)"),
        ({"text/plain": "<Thing at 0x1>"}, "<Thing at 0x1>"),
    ],
)
def test_a_bundle_gives_its_most_useful_text(data, text):
    assert text_of(data) == text


@pytest.mark.parametrize("spec", [None, "", {"data": [{"x": {"dtype": "f8", "bdata": "?"}}]}])
def test_a_chart_that_cannot_be_read_raises_nothing(spec):
    assert "user sees" in text_of({"application/vnd.plotly.v1+json": spec})
