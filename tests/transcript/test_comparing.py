"""Two outputs are the same apart from addresses and timings, and data is never taken for either."""

import pytest

from acp_notebook.transcript.comparing import difference, text_of_bundle

TIMED = "import time\nstart = time.perf_counter()\ntook = time.perf_counter() - start\n"


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("[<Line2D at 0x7f01aa10>, <a.B object at 0x7f01aa20>]", None),
        ("<function <lambda> at 0x7f01aa10>", None),
        ("<function f.<locals>.g at 0x7f01aa10>", None),
        ("Generator(PCG64) at 0x7f01aa10", None),
        ("/tmp/ipykernel_12/345.py:1: UserWarning", "/tmp/ipykernel_9/77.py:1: UserWarning"),
        (
            "CPU times: user 2 μs, sys: 0 ns, total: 2 μs\nWall time: 4.05 μs",
            "CPU times: user 1min 3s, sys: 1e+03 ns, total: 1min 3s\nWall time: 1.2 s",
        ),
        (
            "9.1 ns ± 0.2 ns per loop (mean ± std. dev. of 7 runs, 100,000 loops each)",
            "The slowest run took 4.20 times longer than the fastest. This could mean more.\n"
            "1 ms ± 31 μs per loop (mean ± std. dev. of 7 runs, 10 loops each)",
        ),
        (
            "\r  0%| | 0/3 [00:00<?, ?it/s]\r100%|█| 3/3 [00:00<00:00, 91.20it/s]\n",
            "\r100%|█| 3/3 [00:04<00:00,  1.50s/it]\n",
        ),
        ("=== 3 passed in 0.12s ===", "=== 3 passed in 1.50s ==="),
        (
            "Dep. Variable: y\nDate:   Mon, 01 Jan 2024   AIC: 3\nTime:   10:00:00   BIC: 4",
            "Dep. Variable: y\nDate:   Tue, 02 Jan 2024   AIC: 3\nTime:   11:30:09   BIC: 4",
        ),
        ("\x1b[31mred\x1b[0m  \r\n\n", "red"),
    ],
)
def test_addresses_and_timings_are_no_difference(then, now):
    assert difference(then, now or then.replace("7f01aa", "55e3bc")) == ""


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "mean latency: {} ms",
        "Elapsed: {}s",
        "The winner took {} seconds",
        "Time: 10:00:{}",
        "Wall time: {} s for the slowest job",
        "checksum 0x7f01aa{}",
        "fault at 0x004010{}",
        "<Row total={} at 0x7f01aa10>",
        "100%|█| 3/3 [00:00<00:00, 91.20it/s, loss={}]",
        "=== {} passed in 0.12s ===",
        "Dep. Variable: y\nTime:   10:00:00   BIC: {}",
    ],
)
def test_a_changed_number_in_data_is_a_difference(text):
    assert "34" in difference(text.format(12), text.format(34), TIMED + "print(took)")


@pytest.mark.parametrize(
    ("printing", "line"),
    [
        ('print(f"{rows} rows in {took:.2f}s")', "{rows} rows in {took}s"),
        ('print(rows, "rows, ms:", round(1000 * (time.time() - t), 1))', "{rows} rows, ms: {took}"),
        ('%ls\nprint(f"{rows}\\ntook {took * 1000} ms")', "{rows}\ntook {took} ms"),
    ],
)
def test_a_duration_that_the_code_measures_is_ignored_and_the_rest_of_its_line_counts(
    printing, line
):
    then = line.format(rows=5, took=0.25)
    assert difference(then, line.format(rows=5, took=11.5), TIMED + printing) == ""
    assert "6" in difference(then, line.format(rows=6, took=0.25), TIMED + printing)


@pytest.mark.parametrize(
    "printing",
    [
        'took = df.seconds.mean()\nprint(f"took {took}s")',
        'print(f"took {took}s")\nprint(f"took {df.seconds.mean()}s")',
        'for took in laps: print(f"took {took}s")',
        "print(f'took {took}s'",
    ],
)
def test_a_line_that_may_hold_data_counts_though_the_code_reads_a_clock(printing):
    assert difference("took 1s", "took 2s", TIMED + printing)


def test_the_first_real_difference_is_quoted():
    assert difference("a\n154.8", "a\n175.19") == 'now shows "175.19" where it showed "154.8"'
    assert difference("a", "a\nb") == 'now also shows "b"'
    assert difference("a\nb", "a") == 'no longer shows "b"'
    assert difference("  x\n0 1", "    x\n0 100") == 'now shows "0 100" where it showed "0 1"'
    assert difference("a b", "a  b") == "now shows the same text with other spacing"


def test_a_long_line_is_quoted_where_it_differs():
    said = difference("x" * 500 + " 12 " + "y" * 500, "x" * 500 + " 34 " + "y" * 500)
    assert "x 34 y" in said
    assert "x 12 y" in said
    assert len(said) < 160


def test_a_display_whose_plain_text_names_only_its_type_counts_by_what_it_shows():
    html = '<style>#T_1a {}</style><table id="T_1a"><tr><th>a</th>\n<td>1 &lt; 2</td></tr></table>'
    styled = {"text/plain": "<pandas.io.formats.style.Styler at 0x7f01aa10>", "text/html": html}
    assert text_of_bundle(styled) == "a 1 < 2"
    markdown = {"text/plain": ["<IPython.core.display.Markdown object>"], "text/markdown": ["*3*"]}
    assert text_of_bundle(markdown) == "*3*"
    assert text_of_bundle({"text/plain": "   a\n0  1", "text/html": html}) == "   a\n0  1"
