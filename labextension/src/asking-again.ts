// Offers "Ask again" in place of the words on --fresh, under an answer that is replayed or out of date.

import { CodeCell } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";

import { button } from "./dom";
import { onEachDrawing } from "./footers";
import { Link } from "./link";
import { isPrompt } from "./prompts";

/** It goes only into the request, and never into the cell. jupyter/kernel/tap.py reads it. */
const FRESH = { acp_notebook_fresh: true };
const HINT = "Ask the agent for a new answer, as --fresh does";

export function watchOldAnswers(link: Link, panel: NotebookPanel): void {
  const offer = (words: Element) => {
    const cell = panel.content.widgets.find((each) => each.node.contains(words));
    if (!(cell instanceof CodeCell)) return;
    const again = button("Ask again", HINT, () => {
      // It rejects if the kernel restarts, or if the cell is run again before it has ended.
      if (isPrompt(panel, cell)) CodeCell.execute(cell, panel.sessionContext, FRESH).catch(() => undefined);
    });
    words.before(again);
  };
  const refresh = () => {
    for (const words of panel.content.node.querySelectorAll(".acp .acp-again > span")) {
      const again = words.previousElementSibling;
      if (!link.status?.can_ask_again) again?.remove();
      else if (!again) offer(words);
    }
  };
  onEachDrawing(link, panel, refresh);
}
