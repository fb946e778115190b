"""Prints the table of docs/performance.md."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks import (
    batches,
    billing,
    large_values,
    pixels,
    rewinding,
    safeguards,
    sharing,
    startup,
    streaming,
)
from tests.support.kernel import Kernel


def main() -> None:
    print("|Measure|Ours|Baseline|Ratio|Limit|\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "work")).mkdir()
        os.environ["JUPYTER_DATA_DIR"] = str(Path(name, "jupyter"))
        with closing(Kernel(folder)) as kernel:
            kernel.run(streaming.CONNECT)
            streaming.speed(kernel, folder)
        with closing(Kernel(folder)) as kernel, closing(Kernel(folder)) as unconnected:
            kernel.run(streaming.CONNECT)
            streaming.footprint(kernel)
            streaming.idleness(kernel, unconnected)
        streaming.markdown_growth()
        pixels.latency(folder)
        startup.connecting(folder)
        safeguards.journal(folder)
        safeguards.checkpoints(folder)
        safeguards.ignored_files(folder)
        rewinding.variables(folder)
        (large := folder / "large").mkdir()
        large_values.checkpoints(large)
        large_values.damage(large)
        (rows := folder / "rows").mkdir()
        batches.lanes(rows)
        batches.processor_time(rows)
        batches.journals(rows)
        batches.request_size(rows)
        batches.builtin(rows)
        (shared := folder / "shared").mkdir()
        sharing.calls(shared)
        (billed := folder / "billed").mkdir()
        billing.long_turn(billed)
    startup.summary()


if __name__ == "__main__":
    main()
