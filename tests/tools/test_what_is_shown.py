"""What an agent is shown of outputs, modules, tables and files, in a real kernel."""

import contextlib
import json
import os

import pandas as pd
import pytest

from acp_notebook.prompts.values.summaries import summarise
from acp_notebook.workspace.cells.listing import listing
from tests.support import PUPPET
from tests.support.notebooks import CONNECT, written
from tests.support.page import Page

FRAME = (
    "import pandas as pd; df = pd.DataFrame({'x': range(500), 'y': [n / 4 for n in range(500)]})"
)


@pytest.fixture
def python(kernel):
    kernel.connect("--allow kernel")
    return lambda code: kernel.do(f"tell(python({code!r}))")


@pytest.fixture
def open_page(work):
    """Opens a notebook with these cells under the one that connects."""
    with contextlib.ExitStack() as stack:
        yield lambda *cells: stack.enter_context(
            contextlib.closing(Page(written(work / "n.ipynb", [CONNECT, *cells])))
        )


def test_a_bar_and_equal_warnings_leave_room_for_what_was_printed(python):
    text = python(
        "import warnings; from tqdm import tqdm; warnings.simplefilter('always')\n"
        "for n in tqdm(range(1200), mininterval=0, miniters=1):\n"
        "    if n % 100 == 0: print(f'\\x1b[1mloss {n}\\x1b[0m'); warnings.warn('Slow. ' * 90)"
    )
    assert all(f"loss {n}\n" in text for n in range(0, 1200, 100)) and "\x1b" not in text
    assert "came 12 times" in text and "1200/1200" in text and len(text) < 2000


def test_a_commands_redraws_are_applied_too(kernel):
    kernel.connect("--allow execute")
    command = r"printf '\033[31m1%%\r2%%\r3%%\033[0m\n'"
    assert kernel.do(f"tell(run({command!r})['output'])") == "3%\n"


RICH = {
    "px.line(df, x='x', y='y', title='Prices')": ["Prices", "500 values from 0 to 124.75"],
    "px.bar(df.head(3), x='x', y='y').show(renderer='notebook_connected')": ["[0.0, 0.25, 0.5]"],
    "alt.Chart(df.head(2)).mark_bar().encode(x='x', y='y')": ['"bar"', '"y": 0.25'],
    "df.head(2).style.format('{:.3f}')": ["| x | y\n", "1 | 1.000 | 0.250"],
    "Ridge(alpha=2).fit(df[['x']], df.y)": ["Ridge(alpha=2)"],
    "%config InlineBackend.figure_format = 'svg'\ndf.plot(title='Trend');": ["Trend"],
}


def test_every_rich_output_has_a_useful_text(kernel, python):
    kernel.run(f"{FRAME}; import plotly.express as px, altair as alt")
    kernel.run("from sklearn.linear_model import Ridge\n%matplotlib inline")
    for code, wanted in RICH.items():
        text = python(code)
        assert all(each in text for each in wanted) and len(text) < 1500, (code, text[:2000])
        outputs = json.loads(json.dumps(kernel.run(code).outputs))
        cell = {"id": "a", "cell_type": "code", "source": "", "outputs": outputs}
        text = listing([cell], ["a"], "", images=False)[0].text
        assert all(each in text for each in wanted), (code, text[:2000])


EDIT = "open('helpers.py', 'w').write('def rate():\\n    return {}\\n')"


@pytest.fixture
def helpers(kernel, work):
    (work / "helpers.py").write_text("def rate():\n    return 1\n")
    kernel.run("import sys; sys.path.insert(0, '.'); import helpers; from helpers import rate")


def test_code_of_a_module_that_was_edited_is_said_to_be_old(kernel, helpers, python, work):
    (work / "helpers.py").touch()
    assert python("rate()") == "The code ran.\n1"
    cell = kernel.run(f"%%prompt -o r\ndo\n{EDIT.format(22)}\nsay(python('rate()'))")
    assert "\n1\nThe kernel runs an older version of helpers" in kernel.value("r.text")
    assert "[warning] The kernel runs an older version of helpers" in cell.text
    inspected = kernel.do("tell(tool('inspect_variable', name='rate')['content'][0]['text'])")
    assert "older version" in inspected and "22" not in inspected
    reload = "import importlib; importlib.reload(sys.modules['helpers']); helpers.rate()"
    assert python(reload) == "The code ran.\n22\nChanged by this code: module helpers: reloaded."


def test_autoreload_holds_for_the_agents_code(any_kernel, work):
    kernel = any_kernel
    (work / "helpers.py").write_text("def rate():\n    return 1\n")
    kernel.run("%load_ext autoreload\n%autoreload 2\nimport sys; sys.path.insert(0, '.')")
    kernel.connect("--allow kernel")
    kernel.do("tell(python('import helpers; from helpers import rate'))")
    assert kernel.do(f"{EDIT.format(22)}\ntell(python('print(rate())'))").startswith(
        "The code ran.\n22"
    )
    inspected = kernel.do(
        "tell(tool('inspect_variable', name='helpers.rate')['content'][0]['text'])"
    )
    assert "return 22" in inspected
    text = kernel.do(f"{EDIT.format('3 +')}\ntell(python('rate()'))")
    assert "SyntaxError" in text and "older version of helpers" in text


def attached(sent):
    blocks = sent("session/prompt")[-1]["prompt"]
    return "".join(
        block.get("text") or block.get("resource", {}).get("text", "") for block in blocks
    )


def test_a_table_goes_whole_only_if_it_is_small_or_the_agent_cannot_get_the_rest(kernel, sent):
    kernel.run(f"{FRAME}; df['z'] = 'some text'; small = df.head(100)")
    kernel.connect()
    cell = kernel.run("%%prompt --no-context\nLook at @df")
    assert len(attached(sent)) < 2000 and "get the rest with run_python" in attached(sent)
    assert "as a summary" in cell.text
    assert "as a summary" in kernel.run("%%prompt --dry-run\nLook at @df").text
    kernel.run("%%prompt --no-context\nLook at @small")
    assert "all rows" in attached(sent)
    kernel.run("%%prompt --no-context --deny kernel\nLook again at @df")
    assert "all rows" in attached(sent)
    kernel.stdin = False  # Nobody could allow its code.
    kernel.run("%%prompt --no-context\nLook once more at @df")
    assert "all rows" in attached(sent)


@pytest.mark.parametrize("top", ["Sales, by month\n\n", "sep=;\n", "\ufeff"])
def test_a_large_csv_goes_as_its_first_lines(connect, sent, work, top):
    text = f"{top}user;password;price\nann;Xk29fjq0-Lp;1,5\n" + "b;;2,5\n" * 40_000
    (work / "a.csv").write_text(text, newline="\r\n")
    connect(PUPPET).prompt("Look", work / "a.csv")
    start = f"{top.lstrip(chr(0xFEFF))}user;password;price\nann;"
    assert f"bytes:\n{start}" in attached(sent) and "Xk29" not in attached(sent)
    assert ";1,5\nb;;2,5\n" in attached(sent) and len(attached(sent)) < 500


@pytest.mark.parametrize("rows", [1, 40_000])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_file_that_is_not_utf_8_says_so(connect, sent, work, encoding, rows):
    (work / "a.csv").write_bytes(("café;prix\n" + "thé;2,5\n" * rows).encode(encoding))
    turn = connect(PUPPET).prompt("Look", work / "a.csv")
    assert "not UTF-8" in attached(sent) and "not UTF-8" in turn._turn.attachments[0]


def test_an_error_that_was_fixed_is_not_the_last_error(kernel, sent):
    kernel.connect()
    kernel.start("1 / 0", "a").wait()
    kernel.start("1 / 1", "a").wait()
    kernel.run("%%prompt\nOne")
    assert "1 / 1" in attached(sent) and "ZeroDivisionError" not in attached(sent)
    kernel.start("missing", "b").wait()
    kernel.start("missing = 1", "c").wait()
    kernel.run("%%prompt\nTwo")
    assert "may have been fixed since\nTraceback" in attached(sent)


def test_a_long_notebook_is_listed_in_pages_that_lose_no_cell():
    cells = [
        {
            "id": f"{n:036}",
            "cell_type": "code",
            "source": "x = 1\n" * 99,
            "outputs": [{"text": "y\n1" * 999}],
        }
        for n in range(300)
    ]
    texts, first = [], 1
    while first:
        texts.append(listing(cells, None, "", images=False, first=first)[0].text)
        first = int(texts[-1].partition('"first": ')[2].partition(" ")[0] or 0)
    assert max(map(len, texts)) < 29_000
    assert all("".join(texts).count(cell["id"]) == 1 for cell in cells)


def test_an_earlier_turn_is_listed_by_its_conclusion(kernel):
    kernel.connect("--allow execute")
    cell = kernel.run(
        "%%prompt\ndo\nrun('seq 3000'); say('North sells ' + 'most.'); run('seq 900')"
    )
    outputs = json.loads(json.dumps(cell.outputs))
    saved = {"id": "a", "cell_type": "code", "source": "%%prompt", "outputs": outputs}
    text = listing([saved], None, "", images=False)[0].text
    assert "North sells most." in text and len(text) < 300


def test_an_agents_edit_for_a_later_prompt_is_not_called_the_users(open_page, sent):
    makes = "%%prompt\ndo tool('insert_cell', source='rate = 1')"
    page = open_page(makes, "")
    page.run_all()
    id = page.cells[2]["id"]
    page.edit("c2", f"%%prompt\ndo tool('edit_cell', id='{id}', source='rate = 2') # @cell:{id}")
    page.run("c2")
    assert page.cell(id)["source"] == "rate = 2"
    page.edit("c1", "%%prompt\nOnce more")
    page.run("c1")
    assert "edited by an agent" in attached(sent) and "by the user" not in attached(sent)


def test_a_cell_that_failed_can_be_fixed_without_reading_it_again(open_page, sent):
    fix = "%%prompt\ndo tool('edit_cell', id='c1', source='1 / 1')"
    page = open_page("1 / 0", fix)
    for id in ("c0", "c1", "c2"):
        page.run(id)
    assert "(failed), id c1" in attached(sent) and page.cell("c1")["source"] == "1 / 1"


def test_a_summary_keeps_the_space_that_tells_two_values_apart():
    column = pd.Series(["North ", "North", " "] * 3000)
    assert "0: 'North '\n  1: 'North'\n  2: ' '" in summarise("region", column).text


def test_a_child_process_the_pager_and_a_widget_reach_the_agent(start_kernel):
    env = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    kernel = start_kernel(env=env)  # Under pytest, ipykernel does not watch the descriptors.
    kernel.connect("--allow kernel")
    bar = "from tqdm.notebook import tqdm\nfor n in tqdm(range(3)): pass"
    for code, wanted in {
        "import os; os.system('echo acc 0.9$((0+1)); echo oops >&2; sleep 0.1')": "acc 0.91",
        "len?": "number of items",
        bar: "3/3",
    }.items():
        assert wanted in kernel.do(f"tell(python({code!r}))")


def test_a_rewind_names_the_module_that_the_kernel_still_has_as_the_agent_left_it(kernel, helpers):
    kernel.connect("--allow all")
    kernel.do(f"tell(python({EDIT.format(22)!r}))")
    kernel.run("import importlib; importlib.reload(helpers)")
    assert "the kernel's copy of helpers" in kernel.run("%acp rewind").text


def test_an_answer_that_fixed_its_attached_cell_is_not_out_of_date_for_that(open_page, sent):
    fix = "%%prompt\ndo tool('edit_cell', id='c1', source='1 / 1'); say('Fixed.') # @cell:c1"
    page = open_page("1 / 0", fix)
    for id in ("c0", "c1", "c2"):
        page.run(id)
    page.save()
    for source, is_stale in (("1 / 1", False), ("1 / 2", True)):
        page.edit("c1", source)
        page.restart()
        page.run_all()
        text = "".join(each["data"]["text/plain"] for each in page.cell("c2")["outputs"])
        assert ("Out of date" in text) == is_stale and len(sent("session/prompt")) == 1


def test_a_password_in_a_url_that_pandas_has_shortened_is_masked(kernel, python):
    kernel.run(
        "import pandas as pd; url = 'postgresql://warehouse_reporting_user:' + 'Xk29fjq0Lp1z7Bc4' + '@db/x'"
    )
    assert "Xk29" not in python("pd.DataFrame({'url': [url]})")
