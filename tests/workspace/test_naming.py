"""Which paths a command or code names for changing. A `-` marks one that goes with all in it."""

from pathlib import Path

import pytest

from acp_notebook.workspace.writes.naming import in_code, in_command, in_notebook
from acp_notebook.workspace.writes.targets import Effect

MARKS = {Effect.WRITE: "", Effect.MAKE: "", Effect.REMOVE: "-", Effect.MOVE: ">"}


@pytest.fixture(autouse=True)
def files(work):
    for name in ("a.csv", "b.csv", "my file", "data/x.pq", "data/y.pq", "out/a.csv"):
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).touch()
    (work / "clean.py").write_text("import os\nos.rename('a.csv', 'b.csv')\nopen('my file').read()")
    (work / "loop.sh").write_text("rm a.csv; sh loop.sh")


def existing(targets, work):
    found = ((path, effect) for path, effect in targets.effects if path.exists())
    return sorted(MARKS[effect] + str(path.relative_to(work)) for path, effect in found)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cat a.csv | head; ls data; wc -l *.csv; sed 1d a.csv; git diff a.csv; pytest data", []),
        ("sort a.csv > b.csv 2>&1", ["b.csv"]),
        ("echo >>my\\ file", ["my file"]),
        ("sed -i.bak 1d *.csv", ["a.csv", "b.csv"]),
        ("rm '*.csv'", []),
        ("sudo rm -rf data 'my file'", ["-data", "-my file"]),
        ("cd data && rm x.pq", ["-data/x.pq"]),
        ('d=data; for f in $d/*.pq; do truncate -s0 "$f"; done', ["data/x.pq", "data/y.pq"]),
        ("cp a.csv out", ["out/a.csv"]),
        ("mkdir new && mv data new", [">data"]),
        ("mv data new && touch new/x.pq", ["-data"]),
        ("mv data $(mktemp -d)", ["-data"]),
        ("tar czf b.csv a.csv; gzip -c a.csv; ruff check a.csv; black --check a.csv", ["b.csv"]),
        ("gzip a.csv; git clean -fdx -e b.csv data", ["-a.csv", "-data"]),
        ("python -m clean", ["-a.csv", "b.csv"]),
        ("dd if=a.csv of=b.csv", ["b.csv"]),
        ("uv run tool --out=a.csv", ["a.csv"]),
        ("git -C data rm x.pq; git clean -n", ["-data/x.pq"]),
        ("duckdb -c \"copy (from 'a.csv') to 'b.csv'\"", ["b.csv"]),
        ("python clean.py", ["-a.csv", "b.csv"]),
        ("python - <<'EOF'\ndf = pd.read_csv('a.csv')\ndf.to_csv('b.csv')\nEOF", ["b.csv"]),
        ("bash -lc 'rm b.csv' && sh loop.sh", ["-a.csv", "-b.csv"]),
        ("rm 'a.csv", []),
    ],
)
def test_a_command(work, line, expected):
    assert existing(in_command(line, work), work) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("pl.scan_parquet('data/x.pq'); open('a.csv').read(); print(DATA / 'y.pq')", []),
        ("df.write_parquet(DATA / 'x.pq')", ["data/x.pq"]),
        ("p = os.path.join('data', f'{NAME}.pq'); pq.write_table(t, where=p)", ["data/y.pq"]),
        ("for n in NAMES: df.to_parquet(f'data/{n}.pq')", ["data/x.pq", "data/y.pq"]),
        ("for p in sorted(DATA.glob('*')): df.write_ipc(p)", ["data/x.pq", "data/y.pq"]),
        ("for p in DATA.glob('*'): summarise(p)", []),
        ("helpers.clean('a.csv')", ["a.csv"]),
        ("con.sql(\"COPY (FROM 'a.csv') TO 'b.csv'\")", ["b.csv"]),
        ("duckdb.connect('a.csv', read_only=True); h5py.File('b.csv', 'r+')", ["b.csv"]),
        ("Path('a.csv').write_text('b.csv'); (DATA / 'x.pq').unlink()", ["-data/x.pq", "a.csv"]),
        ("shutil.copy('a.csv', 'b.csv'); shutil.rmtree('out')", ["-out", "b.csv"]),
        ("columns.remove('data'); text.replace('data', 'out')", []),
        ("subprocess.run(['rm', NAME, 'a.csv']); os.system('cat b.csv')", ["-a.csv"]),
        ("get_ipython().run_cell_magic('bash', '', 'rm a.csv')", ["-a.csv"]),
        ("p = p + p; save(p); save(DANGER)", []),
        (
            "df.to_parquet('data', partition_cols=['a']); df.groupby('out')",
            ["-data", "data", "out"],
        ),
        ("not python", []),
        (f"run_query({'x' * 300!r}, '\\ud800')", []),
    ],
)
def test_code(work, code, expected):
    class Danger(str):
        __str__ = __fspath__ = None

    variables = {"DATA": Path("data"), "NAME": "y", "NAMES": ["x", "y"], "DANGER": Danger("a.csv")}
    assert existing(in_code(code, variables), work) == expected


def test_a_notebook(work):
    cells = ["%load_ext x\nout = 'a.csv'", "%%prompt\nNot Python", "if 1:\n  !ls\n  df.to_csv(out)"]
    assert existing(in_notebook(cells, work), work) == ["a.csv"]
