// Shows each open question about a cell at that cell, or where the new one will go.

import { Cell } from "@jupyterlab/cells";
import { Notebook, NotebookPanel } from "@jupyterlab/notebook";

import { CanvasMessage } from "./canvas-messages";
import { drawFixed } from "./canvases";
import { showDiff } from "./cell-diff";
import { findCell } from "./cells";
import { addToCell, element } from "./dom";
import { Link } from "./link";
import { AtCell, Diff } from "./messages";

interface Asking {
  at: AtCell;
  cell: Cell;
  send(message: CanvasMessage): void;
}

/** The diff takes the place of the cell's editor, until the user goes into that or its text changes. */
function coverEditor(cell: Cell): () => void {
  const notebook = cell.parent as Notebook;
  const shared = cell.model.sharedModel;
  const uncover = () => {
    cell.removeClass("acp-has-diff");
    shared.changed.disconnect(onChange);
    notebook.stateChanged.disconnect(onMode);
  };
  const onChange = (_: unknown, { sourceChange }: { sourceChange?: unknown }) => sourceChange && uncover();
  const onMode = () => notebook.mode === "edit" && notebook.activeCell === cell && uncover();
  if (!cell.editor?.hasFocus()) cell.addClass("acp-has-diff");
  shared.changed.connect(onChange);
  notebook.stateChanged.connect(onMode);
  return uncover;
}

function addDiff(node: HTMLElement, cell: Cell, id: string, diff: Diff): () => void {
  // The widget's script sends this field with the answer, whichever of its buttons is clicked.
  const taken = Object.assign(element("textarea"), { name: "edited", hidden: true, defaultValue: diff.new });
  taken.dataset.question = id;
  const host = element("div", "acp-cell-diff");
  node.prepend(host, taken);
  const answers = () => node.querySelectorAll<HTMLElement>(".acp-question button");
  return showDiff(cell, host, diff, (source, open) => {
    taken.value = source;
    const hadTheFocus = document.activeElement === document.body || host.contains(document.activeElement);
    if (source === diff.old) node.querySelector<HTMLElement>(".acp-question .acp-reject_once")?.click();
    else if (hadTheFocus) ((open && host.querySelector("button")) || answers()[0])?.focus();
  });
}

function show(id: string, { at, cell, send }: Asking): () => void {
  const node = element("div", "acp-at-cell");
  const stops = [drawFixed(node, at.html, send)];
  const widget = addToCell(cell, node, at.is_under ? "end" : "below");
  node.classList.toggle("acp-new-cell", at.is_under);
  if (at.diff) stops.push(addDiff(node, cell, id, at.diff));
  if (at.diff?.old === cell.model.sharedModel.source) stops.push(coverEditor(cell));
  return () => {
    const hadTheFocus = node.contains(document.activeElement);
    stops.forEach((stop) => stop());
    widget.dispose();
    if (hadTheFocus && !cell.isDisposed) cell.node.focus({ preventScroll: true });
  };
}

function openQuestions(link: Link, panel: NotebookPanel): Map<string, Asking> {
  const found = new Map<string, Asking>();
  const add = (id = "", at: AtCell | null | undefined, send: Asking["send"]) => {
    const cell = at && findCell(panel, at.id);
    if (cell) found.set(id, { at, cell, send });
  };
  for (const { id: turn, cell, question, is_aside } of link.status?.turns ?? []) {
    // Right under its own prompt, the turn's question is where the new cell will go already.
    if (!is_aside && question?.cell?.id === cell) continue;
    add(question?.id, question?.cell, (message) => link.send("CanvasEvent", { turn, message }));
  }
  const outside = link.status?.sharing?.question;
  add(outside?.id, outside?.cell, (message) => link.send("BoardEvent", { message }));
  return found;
}

export function watchCellQuestions(link: Link, panel: NotebookPanel): void {
  const shown = new Map<string, { cell: Cell; remove(): void }>();
  const refresh = () => {
    const open = panel.isDisposed ? new Map<string, Asking>() : openQuestions(link, panel);
    for (const [id, { cell, remove }] of shown) {
      if (open.get(id)?.cell === cell) continue;
      shown.delete(id);
      remove();
    }
    for (const [id, asking] of open) {
      if (asking.cell.isPlaceholder()) void asking.cell.ready.then(refresh);
      else if (!shown.has(id)) shown.set(id, { cell: asking.cell, remove: show(id, asking) });
    }
  };
  link.changed.connect(refresh, panel);
  panel.disposed.connect(refresh);
}
