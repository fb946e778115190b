// One notebook's list in the side panel: the history that the kernel draws, and then what is running.

import { Asides } from "./asides";
import { Canvases } from "./canvases";
import { findCell } from "./cells";
import { element } from "./dom";
import { HISTORY, TurnStatus } from "./messages";
import { withoutControls } from "./rescuing";

const EMPTY = "Nothing has been asked yet. Each turn is listed here, with what it changed.";

export interface Source {
  asides: Asides;
  canvases: Canvases;
}

export class HistoryList {
  private earlier = element("div", "acp-earlier");
  private history = element("div", "acp-history");
  private running = element("div", "acp-running");
  readonly node = element("div", "", this.earlier, this.history, this.running, element("p", "acp-empty", EMPTY));
  private stopHistory?: () => void;
  private turns = new Map<string, { node: HTMLElement; state: HTMLElement; view: HTMLElement; stop?: () => void }>();
  private returning?: MutationObserver;
  /** What it showed when it was last hidden. */
  private last?: HTMLElement;

  constructor(private source: Source) {
    source.asides.link.changed.connect((link) => link.status || this.keepForReading());
  }

  show(): void {
    const { asides, canvases } = this.source;
    const turns = asides.link.status?.turns ?? [];
    this.node.classList.toggle("acp-is-connected", Boolean(asides.link.status?.agent));
    if (asides.link.status) this.stopHistory ??= canvases.draw(this.history, HISTORY);
    this.removeTurnsBut(turns);
    for (const turn of turns) this.update(turn);
  }

  hide(): void {
    if (this.stopHistory) this.last = element("div", "", ...[this.history, this.running].map(withoutControls));
    this.stopHistory?.();
    this.stopHistory = undefined;
    this.removeTurnsBut([]);
  }

  /** Brings an entry's buttons into sight, once the kernel has drawn it again after a click. */
  returnTo(id: string, { focus }: { focus: boolean }): void {
    this.returning?.disconnect();
    this.returning = new MutationObserver(() => {
      const entry = this.history.querySelector(`[data-entry="${CSS.escape(id)}"]`);
      if (entry?.querySelector(":disabled")) return;
      this.returning?.disconnect();
      // Of a preview's buttons the last is Cancel, so that a second Enter rewinds nothing.
      const last = Array.from(entry?.querySelectorAll("button") ?? []).at(-1);
      last?.scrollIntoView({ block: "nearest" });
      if (focus) last?.focus();
    });
    this.returning.observe(this.history, { childList: true, subtree: true });
  }

  private add({ id, cell, prompt }: TurnStatus) {
    const go = Object.assign(element("button", "acp-go", "Go to cell"), { type: "button" });
    go.dataset.cell = cell;
    const [state, view] = [element("span"), element("div")];
    const head = element("div", "acp-head", state, cell ? go : "");
    const node = element("section", "acp-entry", head, prompt && element("div", "acp-prompt", prompt), view);
    this.running.append(node);
    return this.turns.set(id, { node, state, view }).get(id)!;
  }

  /** A turn is drawn here unless a cell shows it. */
  private update(turn: TurnStatus): void {
    const shown = this.turns.get(turn.id) ?? this.add(turn);
    const { asides, canvases } = this.source;
    if (turn.is_aside && !findCell(asides.link.panel, turn.cell)) shown.stop ??= canvases.draw(shown.view, turn.id);
    shown.state.textContent = shown.stop ? "" : `${turn.agent} is ${turn.question ? "waiting for you" : "working"}.`;
  }

  private removeTurnsBut(turns: TurnStatus[]): void {
    for (const [id, { node, stop }] of this.turns) {
      if (turns.some((turn) => turn.id === id)) continue;
      stop?.();
      node.remove();
      this.turns.delete(id);
    }
  }

  /** The history ends with its kernel, but the answers in it are nowhere else. */
  private keepForReading(): void {
    this.hide();
    const { last } = this;
    this.last = undefined;
    if (!last?.querySelector(".acp-entry")) return;
    this.earlier.append(element("details", "acp-fold", element("summary", "", "Before the kernel ended"), last));
  }
}
