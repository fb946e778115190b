"""The time from a chunk leaving the agent to the frame that shows it, in Chromium."""

import statistics
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.measure import ms, row
from benchmarks.streaming import CONNECT
from tests.support.lab import Server, Tab, launch_browser

# Each chunk is the time at which it was sent. A frame is on screen by the start of the next.
WATCH = """() => {
  window.delays = [];
  let newest = 0, drawn = [];
  const frame = () => {
    for (const sent of drawn) delays.push(Date.now() - sent);
    const text = document.querySelector(".acp-live .acp-text")?.textContent.slice(-6000) ?? "";
    drawn = Array.from(text.matchAll(/t(\\d{13})/g), (m) => +m[1]).filter((t) => t > newest);
    newest = drawn.at(-1) ?? newest;
    requestAnimationFrame(frame);
  };
  frame();
}"""


def latency(folder: Path) -> None:
    (folder := folder / "lab").mkdir()
    server = Server(folder)
    try:
        with sync_playwright() as playwright:
            cells = [f"%load_ext acp_notebook\n{CONNECT}", "%%prompt\nprose 400 200"]
            cells += ["%%prompt --no-context\nclock 2000 200", "print('over')"]
            tab = Tab(launch_browser(playwright), server).open(server.notebook(cells, {}))
            tab.page.evaluate(WATCH)
            tab.run_all()
            tab.page.wait_for_timeout(16_000)  # Polling the page would take its time.
            expect(tab.output(3)).to_contain_text("over")
            delays = tab.page.evaluate("delays")
    finally:
        server.close()
    assert len(delays) > 1500, "the stream was not seen"
    p95 = statistics.quantiles(delays, n=20)[-1] / 1000
    row("Chunk to pixels at 200 chunks a second, p95", ms(p95), "", "", "100 ms")
