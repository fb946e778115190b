"""Prints the table of docs/performance.md."""

import tempfile
from pathlib import Path

from benchmarks import pixels, startup, streaming
from tests.support.kernel import Kernel


def main() -> None:
    print("| Measure | Ours | Baseline | Ratio | Limit |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for measure in (lambda kernel: streaming.speed(kernel, folder), streaming.footprint):
            kernel = Kernel(folder)
            try:
                kernel.run(streaming.CONNECT)
                measure(kernel)
            finally:
                kernel.close()
        pixels.latency(folder)
        startup.connecting(folder)
        startup.journal(folder)
    startup.summary()


if __name__ == "__main__":
    main()
