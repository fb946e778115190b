"""What checkpoints cost on values with millions of objects, and what checking for damage costs."""

from contextlib import closing
from pathlib import Path

from benchmarks.measure import ms, row
from benchmarks.rewinding import OUR_TIMER, connected, rewinding_time

DICTS = "rows = [dict(id=n, name=f'n{n}', price=n / 2, paid=True) for n in range(1_500_000)]"
STRINGS = """
import pandas as pd
df = pd.DataFrame({c: [f"{c}-{n}" for n in range(10_000_000)] for c in "abc"}, dtype=object)
"""
TABLES = """
import numpy as np, pandas as pd, polars as pl
random = np.random.default_rng(0)
size = 10_000_000
orders = pd.DataFrame(dict(id=np.arange(size), customer=random.integers(0, 10_000, size)))
orders["price"] = random.random(size) * 100
orders["text"] = pd.Series(["1.5", "n/a"]).take(random.integers(0, 2, size)).array
people = pd.DataFrame(dict(customer=[*range(100, 10_000), 100], age=1))
pl_orders, pl_people = pl.from_pandas(orders), pl.from_pandas(people)
"""
MISTAKES = {
    "pandas, coercing": "out = orders.assign(text=pd.to_numeric(orders.text, errors='coerce'))",
    "pandas, a cast": "out = orders.astype({'price': 'int64'})",
    "pandas, a join": "out = orders.merge(people, on='customer')",
    "polars, coercing": "out = pl_orders.with_columns(pl.col('text').cast(float, strict=False))",
    "polars, a cast": "out = pl_orders.with_columns(pl.col('price').cast(pl.Int64))",
    "polars, a join": "out = pl_orders.join(pl_people, on='customer')",
}
DAMAGE_TIMER = """
import ast, time
from acp_notebook.damage.findings import Findings
from acp_notebook.damage.watching import DamageWatch
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.workspace.memory_guard import MemoryGuard

def checked(code):
    began = time.perf_counter()
    watch = DamageWatch(globals(), Findings(), MemoryGuard(Budget()))
    with watch.around(Statement(ast.parse(code).body[0], globals())):
        exec(code, globals())
    seconds = time.perf_counter() - began
    del globals()["out"]
    ours = watch._allowance._spent
    return seconds, seconds - ours, any("not fully checked" in each for each in watch.sentences())
"""


def checkpoints(folder: Path) -> None:
    with closing(connected(folder, DICTS + OUR_TIMER)) as kernel:
        for name, code, limit in (
            ("`len(rows)`, on 1.5 million dicts", "len(rows)", "50 ms"),
            ("setting one value in those dicts", "rows[5]['price'] += 1", "5 s"),
        ):
            row(f"Added to {name}", ms(kernel.value(f"added_to({code!r}, 3)")), "", "", limit)
    with closing(connected(folder, STRINGS + OUR_TIMER)) as kernel:
        add = "df[f'x{df.shape[1]}'] = True"
        for name, code, runs, limit in (
            ("`df.head()`, on a 2 GB frame of object strings", "df.head()", 9, "100 ms"),
            # Its own time is many seconds, whose noise would hide ours, so it is never reached.
            ("`df.describe()`, on that frame", "df.describe() if len(df) < 0 else 0", 9, "100 ms"),
            ("adding a column to that frame, the first time", add, 1, "1 s"),
            ("adding a further one", add, 3, "1 s"),
        ):
            row(f"Added to {name}", ms(kernel.value(f"added_to({code!r}, {runs})")), "", "", limit)
        kernel.run("%%prompt --no-context\ndo python('df[\"last\"] = 1')")
        row("Rewinding that column", ms(rewinding_time(kernel)), "", "", "1 s")
        assert kernel.value("'last' not in df")


def damage(folder: Path) -> None:
    with closing(connected(folder, TABLES + DAMAGE_TIMER)) as kernel:
        for name, code in MISTAKES.items():
            runs = [kernel.value(f"checked({code!r})") for _ in range(3)]
            watched, bare, has_stopped = sorted(runs)[1]
            name += " (it stops, and says so)" * has_stopped
            limit = "1.25, or 100 ms more"
            row(
                f"Checked for damage: {name}", ms(watched), ms(bare), f"{watched / bare:.2f}", limit
            )
