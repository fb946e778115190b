// Keeps the output of each finished turn at its latest revision, wherever its cell has gone.

import { Cell, CodeCell } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";

import { MARK } from "./cells";
import { Link } from "./link";
import { RedrawTurn } from "./messages";

interface Stamp {
  id: string;
  revision: number;
}

export interface Stamped extends Stamp {
  cell: CodeCell;
  index: number;
}

/** The id and the revision in an output's metadata, which may come from any file. */
export function stampOf(metadata: unknown): Stamp | undefined {
  const { id, revision } = (metadata as Record<string, Partial<Stamp>> | undefined)?.[MARK] ?? {};
  return typeof id === "string" ? { id, revision: Number(revision) || 0 } : undefined;
}

export function stampedOutputs(cells: readonly Cell[]): Stamped[] {
  const found: Stamped[] = [];
  for (const cell of cells) {
    if (!(cell instanceof CodeCell) || cell.isDisposed) continue;
    for (let index = 0; index < cell.model.outputs.length; index++) {
      const stamp = stampOf(cell.model.outputs.get(index).metadata);
      if (stamp) found.push({ ...stamp, cell, index });
    }
  }
  return found;
}

export function redrawTurn(panel: NotebookPanel, { turn, revision, output }: RedrawTurn): void {
  for (const shown of stampedOutputs(panel.content.widgets)) {
    if (shown.id === turn && shown.revision < revision) shown.cell.model.outputs.set(shown.index, output);
  }
}

/** Tells the kernel of the turns that come from a file, the clipboard or an undo. They may be old. */
export function reportTurns(link: Link): void {
  let isReported = false;
  const report = () => {
    if (isReported || !link.status) return;
    isReported = true;
    const revisions = new Map<string, number>();
    for (const { id, revision } of stampedOutputs(link.panel.content.widgets)) {
      revisions.set(id, Math.min(revision, revisions.get(id) ?? revision));
    }
    if (revisions.size) link.send("TurnsShown", { revisions: Object.fromEntries(revisions) });
  };
  link.changed.connect(() => {
    if (!link.status) isReported = false;
    report();
  });
  link.context.model.cells.changed.connect((_, { type }) => {
    if (type !== "add") return;
    isReported = false;
    queueMicrotask(report); // The cells have their widgets by then.
  });
}
