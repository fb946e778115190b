"""What the footer and the model are told of a turn, in a real kernel in the usual project."""

import re
import site
import sys

import pytest

from tests.jupyter.test_rewind import prompt

ORDERS = """
import pandas as pd
orders = pd.DataFrame(dict(id=range(100), customer=[n % 4 for n in range(100)], price=['n/a', '7.25'] * 50))
people = pd.DataFrame(dict(customer=[1, 2, 3, 3], name=['Ada', 'Bo', 'Cy', 'Di']))
"""
MISTAKES = """
import matplotlib.pyplot as plt
orders['price'] = pd.to_numeric(orders.price, errors='coerce')
for i in range(2): fig, ax = plt.subplots()
both = orders.merge(people, on='customer')
both.to_csv('both.csv'); n = m = 1; del people
"""
FOOTER = """[Changes]
    Warning: orders: 50 values of price became missing.
    Warning: both: The join on customer dropped 25 of the 100 rows of orders, which found no partner.
    Warning: both: The join on customer multiplied 25 of the 100 rows of orders into 50.
    Warning: both: id was unique, and got 25 repeats.
    variable orders: column price: str → float64
    variable people: deleted (DataFrame, 4 rows)
    new variables both, i, fig, ax, and 2 more; file both.csv"""


def test_warnings_come_first_and_all_that_is_new_takes_one_line(kernel):
    kernel.run(ORDERS)
    kernel.connect("--allow kernel")
    cell = kernel.run(prompt(MISTAKES, "-o turn"))
    text_type = kernel.value("str(pd.Series(['a']).dtype)")  # It is object before pandas 3.
    assert FOOTER.replace("str →", f"{text_type} →") in cell.text
    footer = cell.html[cell.html.index('class="acp-footer"') :]
    assert re.search(r"Warning.*acp-title\">orders.*<details class=\"acp-new\">.*both.csv", footer)
    assert not re.search(r"n/a|7\.25|Ada", footer.partition("acp-new")[0])
    assert "Warning: orders: 50 values of price became missing." in kernel.value("turn.text")
    assert kernel.value("turn.changes.variables[0].warnings") == [
        "50 values of price became missing."
    ]
    kernel.run("%acp rewind")
    kernel.until(lambda: "Changes (rewound)" in cell.text)
    assert "Warning" not in cell.text.partition("[Changes")[2]


def test_only_the_first_warnings_are_saved(kernel):
    kernel.run("import pandas as pd; wide = pd.DataFrame({f'name{n}': [1, 2] for n in range(9)})")
    kernel.connect("--allow kernel")
    cell = kernel.run("%%prompt -o turn\ndo python('wide = wide.where(wide > 1)')")
    footer = cell.html[cell.html.index('class="acp-footer"') :]
    assert "4 more warnings" in footer and "name4" in footer and "name5" not in footer
    assert kernel.value("len(turn.changes.warnings)") == 9


@pytest.mark.parametrize(
    "script",
    [
        "python(\"import pytest; pytest.main(['-q', '-p', 'no:xdist', 'test_it.py'])\")",
        f"run({sys.executable!r}, args=['-m', 'pytest', '-q', 'test_it.py'])",
    ],
    ids=["code", "command"],
)
def test_a_programs_cache_is_not_listed(kernel, work, script):
    (work / "test_it.py").write_text("def test_it(): assert True")
    kernel.connect("--allow kernel,execute")
    cell = kernel.run(f"%%prompt\ndo {script}")
    assert (work / ".pytest_cache").exists()
    assert "cache" not in cell.text.partition("[Changes")[2]


def test_packages_that_were_installed_are_listed(start_kernel, tmp_path):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "old_one-1.0.dist-info").mkdir()
    kernel = start_kernel()
    folders = [*site.getsitepackages(), str(packages)]
    kernel.run(f"import site; site.getsitepackages = lambda: {folders!r}")
    kernel.connect("--allow execute")
    shell = (
        f"cd {packages}; mv old_one-1.0.dist-info old_one-2.0.dist-info; mkdir new-0.3.dist-info"
    )
    cell = kernel.run(f"%%prompt\ndo run('sh', args=['-c', {shell!r}])")
    assert "packages new 0.3 installed, old-one 1.0 → 2.0" in cell.text
    assert re.search(
        r"Cannot be undone +package new: 0.3 installed", kernel.run("%acp rewind").text
    )
