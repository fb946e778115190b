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

const NOT_YET = "The cell changes only when you answer below.";
const CHANGED = "This cell has changed since, so the change cannot be applied. Reject it, or ask for another.";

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

interface Shown {
  cell: Cell;
  /** Each source that this view's diff has had. Another one was chosen in another window. */
  sources: Set<string | undefined>;
  remove(): void;
}

/** Takes the allowing answers away while the cell differs from what the change was made for. */
function watchSource(node: HTMLElement, cell: Cell, diff: Diff): () => void {
  const shared = cell.model.sharedModel;
  const base = diff.old.includes("[secret:") ? shared.source : diff.old; // The diff has its secrets masked.
  const line = node.insertBefore(element("div", "acp-notice acp-warning", CHANGED), node.lastChild);
  const check = () => {
    line.hidden = shared.source === base;
    node.classList.toggle("acp-outdated", !line.hidden);
    const allowing = node.querySelectorAll<HTMLButtonElement>(".acp-question button:not(.acp-reject_once)");
    allowing.forEach((each) => (each.disabled = !line.hidden));
  };
  shared.changed.connect(check);
  check();
  return () => void shared.changed.disconnect(check);
}

function addDiff(node: HTMLElement, cell: Cell, diff: Diff, onChoice: (source: string) => void): () => void {
  const [host, line] = [element("div", "acp-cell-diff"), element("div", "acp-muted")];
  node.prepend(host, line);
  const answer = (selector: string) => node.querySelector<HTMLElement>(selector);
  return showDiff(cell, host, diff, (source, open) => {
    onChoice(source);
    line.textContent = NOT_YET;
    const hadTheFocus = document.activeElement === document.body || host.contains(document.activeElement);
    // The last hunk settles a proposal. Any other question may also run the cell, so it needs its own click.
    const settles = source === diff.old ? ".acp-reject_once" : !open && ".acp-proposal .acp-allow_once";
    if (settles && answer(settles)) answer(settles)?.click();
    else if (hadTheFocus) ((open && host.querySelector("button")) || answer(".acp-question button"))?.focus();
  });
}

function show(id: string, { at, cell, send }: Asking): Shown {
  const node = element("div", "acp-at-cell");
  const sources = new Set([at.diff?.new]);
  const stops = [drawFixed(node, at.html, send)];
  const widget = addToCell(cell, node, at.is_under ? "end" : "below");
  node.classList.toggle("acp-new-cell", at.is_under);
  const onChoice = (source: string) => {
    sources.add(source);
    send({ act: "narrow", id, source });
  };
  if (at.diff) stops.push(addDiff(node, cell, at.diff, onChoice), watchSource(node, cell, at.diff));
  if (at.diff?.old === cell.model.sharedModel.source) stops.push(coverEditor(cell));
  const remove = () => {
    const hadTheFocus = node.contains(document.activeElement);
    stops.forEach((stop) => stop());
    widget.dispose();
    if (hadTheFocus && !cell.isDisposed) cell.node.focus({ preventScroll: true });
  };
  return { cell, sources, remove };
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
  const shown = new Map<string, Shown>();
  const refresh = () => {
    const open = panel.isDisposed ? new Map<string, Asking>() : openQuestions(link, panel);
    for (const [id, { cell, sources, remove }] of shown) {
      if (open.get(id)?.cell === cell && sources.has(open.get(id)?.at.diff?.new)) continue;
      shown.delete(id);
      remove();
    }
    for (const [id, asking] of open) {
      if (asking.cell.isPlaceholder()) void asking.cell.ready.then(refresh);
      else if (!shown.has(id)) shown.set(id, show(id, asking));
    }
  };
  link.changed.connect(refresh, panel);
  panel.disposed.connect(refresh);
}
