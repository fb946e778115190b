// Notices when a running turn's output is taken away, and when its kernel is.

import { CodeCell } from "@jupyterlab/cells";

import { Adoptions, TURN, WIDGET } from "./adoption";
import { findCell } from "./cells";
import { Link } from "./link";
import { TurnStatus } from "./messages";

/** The kernel's status can be a moment ahead of a cell's outputs, or behind them. */
const PATIENCE_MS = 400;
export const CUT_SHORT = "The kernel ended before this turn did.";

interface Seen {
  turn: TurnStatus;
  view?: Element | null;
  missingSince?: number;
}

function outputIndex(cell: CodeCell | undefined, turn: TurnStatus): number {
  for (let index = 0; cell && index < cell.model.outputs.length; index++) {
    const data = cell.model.outputs.get(index).data as Record<string, Record<string, string>>;
    if (data[WIDGET]?.model_id === turn.widget || data[TURN]?.turn === turn.id) return index;
  }
  return -1;
}

/** A copy of a live view that needs no kernel, and no longer says that anything is under way. */
export function withoutControls(view: Element): HTMLElement {
  const copy = view.cloneNode(true) as HTMLElement;
  const controls = "button, form, .acp-question, .acp-more, .acp-actions, .acp-clock, .acp-state, [role=alert]";
  copy.querySelectorAll(controls).forEach((control) => control.remove());
  for (const status of copy.querySelectorAll(".acp-status.acp-busy")) {
    status.textContent = status.closest(".acp-asking") ? "(not answered)" : "(cut short)";
    status.classList.replace("acp-busy", "acp-muted");
  }
  for (const each of [copy, ...copy.querySelectorAll(".acp-live, .acp-asking")]) {
    each.classList.remove("acp-live", "acp-asking");
  }
  return copy;
}

/** What a live view shows, as an output. */
function frozen(view: Element | null | undefined): Record<string, string> {
  const copy = withoutControls(view ?? document.createElement("div"));
  const ending = copy.appendChild(document.createElement("p"));
  ending.appendChild(document.createElement("b")).textContent = CUT_SHORT;
  return { "text/html": copy.outerHTML, "text/plain": copy.textContent ?? "" };
}

export function watchRunningTurns(link: Link, adoptions: Adoptions): void {
  let running = new Map<string, Seen>();
  const cellOf = (turn: TurnStatus) => {
    const cell = adoptions.cellOf(turn.id) ?? findCell(link.panel, turn.cell);
    return cell instanceof CodeCell ? cell : undefined;
  };

  const check = (seen: Seen) => {
    const cell = cellOf(seen.turn);
    const index = outputIndex(cell, seen.turn);
    if (index >= 0) {
      seen.view = cell?.outputArea.widgets[index]?.node.querySelector(".acp-live") ?? seen.view;
      seen.missingSince = undefined;
    } else if (cell || seen.turn.question) {
      // A deleted cell comes back only to ask something.
      seen.missingSince ??= Date.now();
      if (Date.now() - seen.missingSince < PATIENCE_MS) return;
      seen.missingSince = undefined;
      link.send("TurnLost", { turn: seen.turn.id });
    }
  };

  const freeze = (seen: Seen) => {
    check(seen);
    const cell = cellOf(seen.turn);
    const index = outputIndex(cell, seen.turn);
    const output = { output_type: "display_data", data: frozen(seen.view), metadata: {} };
    if (index >= 0) cell?.model.outputs.set(index, output);
  };

  link.changed.connect(() => {
    if (!link.status) running.forEach(freeze);
    const ours = link.status?.turns.filter((turn) => turn.widget && turn.window === link.client);
    running = new Map(ours?.map((turn) => [turn.id, { ...running.get(turn.id), turn }]));
    running.forEach(check);
  });
}
