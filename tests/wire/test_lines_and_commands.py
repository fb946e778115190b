from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.wire.process import locate
from acp_notebook.wire.transport import Lines


@given(st.lists(st.text().map(lambda text: text.replace("\n", ""))), st.data())
def test_any_split_of_the_bytes_gives_the_same_lines(lines, data):
    stream = "".join(line + "\n" for line in lines).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    reader = Lines()
    pieces = (stream[a:b] for a, b in pairwise([0, *cuts, len(stream)]))
    assert [line for piece in pieces for line in reader.feed(piece)] == lines


def test_a_batch_shim_gets_its_full_path_and_no_shell_syntax(work):
    (shim := work / "agent.cmd").touch(0o755)
    assert locate(["agent.cmd", "acp"], {"PATH": str(work)}, work) == [str(shim), "acp"]
    with pytest.raises(ValueError, match="batch file"):
        locate(["agent.cmd", "a&calc"], {"PATH": str(work)}, work)
