// Offers "Keep as cells" under each note on code that an outside agent ran in no cell.
//
// It takes the code from the note's text, so it works with no kernel, and on what the user can see.

import { Notification } from "@jupyterlab/apputils";
import { Cell } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";

import { findCell, indexOf, insertCell, MARK } from "./cells";
import { button } from "./dom";
import { onEachDrawing } from "./footers";
import { Link } from "./link";

const CODE = /^(`{3,})python\n([\s\S]*?)\n\1$/gm;
const HINT = "Put this note's code into cells, in its place. They are not run";
const HAS_A_SECRET = "The kept code has a placeholder for a secret. Replace it with a variable before you run it.";

function isNote({ model }: Cell): boolean {
  return model?.type === "markdown" && Boolean(model.getMetadata(MARK)?.loose_code);
}

export function keepNote(link: Link, id: string): void {
  const { panel } = link;
  const text = findCell(panel, id)?.model.sharedModel.getSource() ?? "";
  const cells: Record<string, string> = {};
  for (const [, , source] of text.matchAll(CODE)) {
    cells[insertCell(panel, indexOf(panel, id), { cell_type: "code", source }).model.id] = source;
  }
  if (Object.keys(cells).length) panel.model?.sharedModel.deleteCell(indexOf(panel, id));
  if (text.includes("[secret:")) Notification.warning(HAS_A_SECRET, { autoClose: false });
  if (link.status) link.send("NoteKept", { id, cells });
}

export function watchNotes(link: Link, panel: NotebookPanel): void {
  onEachDrawing(link, panel, () => {
    for (const cell of panel.content.widgets.filter(isNote)) {
      if (cell.node.querySelector(":scope > .acp-ask")) continue;
      const place = cell.node.appendChild(document.createElement("div"));
      place.className = "acp-ask";
      place.append(button("Keep as cells", HINT, () => keepNote(link, cell.model.id)));
    }
  });
}
