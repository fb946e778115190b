"""`run_cell` with several ids, where there is no extension."""

import os

from tests.support.notebooks import written


def test_saved_cells_run_in_the_order_given_or_not_at_all(start_kernel, work):
    cells = ["log.append(0)", "log.append(1)", "1 / 0", "%%prompt\nHello"]
    kernel = start_kernel(
        env=os.environ | {"JPY_SESSION_NAME": str(written(work / "a.ipynb", cells))}
    )
    kernel.connect("--allow kernel")
    kernel.run("log = []")

    def run(arguments, flags=""):
        result = kernel.do(f"tell(tool('run_cell', {arguments}))", flags)
        assert result["isError"]
        return result["content"][0]["text"]

    for arguments in ("", "ids=[]", "id='c0', ids=['c1']"):
        assert 'either "id" or "ids"' in run(arguments)
    assert "No cell has the id 'c9'" in run("ids=['c0', 'c9']")
    assert "Nothing was run, because of the cell c3" in run("ids=['c0', 'c3']")
    assert "Not permitted" in run("ids=['c0', 'c1']", "--deny kernel")
    assert kernel.value("log") == []
    text = run("ids=['c1', 'c0', 'c2', 'c1', 'c0']")
    assert "ZeroDivisionError" in text and text.endswith("that cell failed: the ids c1, c0.")
    assert kernel.value("log") == [1, 0]
