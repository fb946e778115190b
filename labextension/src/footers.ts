// Puts Rewind, Redo and "Keep as cells" at the end of the turns that the kernel names, and
// "Take back" beside each file that a rewind has left.

import { NotebookPanel } from "@jupyterlab/notebook";

import { button } from "./dom";
import { Link } from "./link";
import { Footer } from "./messages";
import { Stamped, stampedOutputs } from "./redrawing";

const LABELS = { rewind: "Rewind", redo: "Redo", keep: "Keep as cells", take: "Take back" };
const HINTS = {
  rewind: "Put the variables, files and cells back as they were before this turn",
  redo: "Take the rewind back",
  keep: "Put the code that worked into cells under this prompt",
  take: "Put this file back as it was before the turn too. What it holds now goes to the trash",
};

function placeOf({ cell, index }: Stamped, { row }: Footer): Element | null | undefined {
  const selector = row ? `.acp-footer .acp-key-${row}` : ".acp-footer > .acp-buttons";
  return cell.outputArea.widgets[index]?.node.querySelector(selector);
}

/** A turn may be drawn after the status that gives it a button, or drawn again. */
export function onEachDrawing(link: Link, panel: NotebookPanel, refresh: () => void): void {
  const observer = new MutationObserver(refresh);
  observer.observe(panel.content.node, { childList: true, subtree: true });
  link.changed.connect(refresh);
  panel.disposed.connect(() => {
    observer.disconnect();
    link.changed.disconnect(refresh);
  });
}

export function watchFooters(link: Link, panel: NotebookPanel): void {
  let drawn = new Map<Element, string>();
  const buttonFor = (place: Element, footer: Footer) =>
    button(LABELS[footer.action], HINTS[footer.action], () => {
      const cell = panel.content.widgets.find((each) => each.node.contains(place));
      if (cell) link.send("FooterClicked", { button: footer, cell: cell.model.id });
    });
  const refresh = () => {
    const wanted = new Map<Element, Footer[]>();
    const offered = link.status?.footers ?? [];
    // Reversed, so that of a cell and its copy the upper one gets the buttons.
    const outputs = offered.length ? stampedOutputs(panel.content.widgets).reverse() : [];
    const byId = new Map(outputs.map((output) => [output.id, output]));
    for (const footer of offered) {
      const output = byId.get(footer.turn);
      const place = output && placeOf(output, footer);
      if (place) wanted.set(place, [...(wanted.get(place) ?? []), footer]);
    }
    for (const place of drawn.keys()) if (!wanted.has(place)) place.replaceChildren();
    const before = drawn;
    drawn = new Map();
    for (const [place, footers] of wanted) {
      drawn.set(place, JSON.stringify(footers));
      if (before.get(place) === drawn.get(place)) continue;
      place.replaceChildren(...footers.map((footer) => buttonFor(place, footer)));
    }
  };
  onEachDrawing(link, panel, refresh);
}
