// Puts Rewind, Redo and "Keep as cells" at the end of the turns that the kernel names, and
// "Take back" beside each file that a rewind has left.

import { CodeCell } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";

import { findCell } from "./cells";
import { Link } from "./link";
import { Footer, RedrawTurn } from "./messages";

const LABELS = { rewind: "Rewind", redo: "Redo", keep: "Keep as cells", take: "Take back" };
const HINTS = {
  rewind: "Put the variables, files and cells back as they were before this turn",
  redo: "Take the rewind back",
  keep: "Put the code that worked into cells under this prompt",
  take: "Put this file back as it was before the turn too. What it holds now goes to the trash",
};

function placeOf(panel: NotebookPanel, { action, cell, key }: Footer): Element | undefined {
  const isRewound = action === "redo" || action === "take";
  const state = isRewound ? ".acp-was-rewound" : ":not(.acp-was-rewound)";
  const selector = `.acp-footer${state} .acp-key-${key}`;
  const places = Array.from(findCell(panel, cell)?.node.querySelectorAll(selector) ?? []);
  return isRewound ? places[0] : places.at(-1);
}

function button(link: Link, footer: Footer): HTMLElement {
  const made = document.createElement("button");
  made.type = "button";
  made.className = "acp-button";
  made.textContent = LABELS[footer.action];
  made.title = HINTS[footer.action];
  made.dataset.lmSuppressShortcuts = "true";
  made.onmousedown = (event) => event.preventDefault(); // The notebook keeps the focus.
  made.onclick = (event) => {
    // The second half of a double click would land on Redo.
    if (event.detail <= 1) link.send("FooterClicked", { button: footer });
  };
  return made;
}

/** Replaces the output of a finished turn, whose footer has changed. */
export function redrawTurn(panel: NotebookPanel, { cell, key, output }: RedrawTurn): void {
  const found = findCell(panel, cell);
  if (!(found instanceof CodeCell)) return;
  const outputs = found.model.outputs;
  for (let index = outputs.length - 1; index >= 0; index--) {
    if (String(outputs.get(index).data["text/html"]).includes(`acp-key-${key}`)) {
      return outputs.set(index, output);
    }
  }
}

export function watchFooters(link: Link, panel: NotebookPanel): void {
  let drawn = new Map<Element, string>();
  const refresh = () => {
    const wanted = new Map<Element, Footer[]>();
    for (const footer of link.status?.footers ?? []) {
      const place = placeOf(panel, footer);
      if (place) wanted.set(place, [...(wanted.get(place) ?? []), footer]);
    }
    for (const place of drawn.keys()) if (!wanted.has(place)) place.replaceChildren();
    const before = drawn;
    drawn = new Map();
    for (const [place, footers] of wanted) {
      drawn.set(place, JSON.stringify(footers));
      if (before.get(place) === drawn.get(place)) continue;
      place.replaceChildren(...footers.map((footer) => button(link, footer)));
    }
  };
  // A turn may be drawn after the status that names it, or drawn again.
  const observer = new MutationObserver(refresh);
  observer.observe(panel.content.node, { childList: true, subtree: true });
  link.changed.connect(refresh);
  panel.disposed.connect(() => {
    observer.disconnect();
    link.changed.disconnect(refresh);
  });
}
