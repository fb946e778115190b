// "Edit this cell": a line for the instruction above the cell's editor, with the turn that it starts.

import { Cell } from "@jupyterlab/cells";
import { NotebookActions, NotebookPanel } from "@jupyterlab/notebook";
import { Platform } from "@lumino/domutils";
import { Widget } from "@lumino/widgets";

import { Asides } from "./asides";
import { AskBox } from "./ask-box";
import { CanvasMessage } from "./canvas-messages";
import { Canvases } from "./canvases";
import { findCell, scrollTo } from "./cells";
import { addToCell, button, element } from "./dom";
import { TurnStatus } from "./messages";
import { CUT_SHORT, withoutControls } from "./rescuing";

const PLACEHOLDERS = {
  first: "How should this cell change?",
  working: "Add to your instruction",
  later: "Ask for another change",
};
const KEYS = `${Platform.IS_MAC ? "Cmd" : "Ctrl"}+Enter accepts, Shift+Enter accepts and runs, and Esc rejects.`;

function selectionIn({ editor, model }: Cell): string {
  if (!editor) return "";
  const { start, end } = editor.getSelection();
  const [from, to] = [editor.getOffsetAt(start), editor.getOffsetAt(end)].sort((a, b) => a - b);
  return model.sharedModel.source.slice(from, to);
}

class EditBox {
  readonly id: string;
  readonly box: AskBox;
  private asked = element("div", "acp-edit-asked");
  private keys = element("div", "acp-muted acp-edit-keys");
  private view = element("div", "acp-edit-turn");
  private widget: Widget;
  private shown?: { turn: string; stop(): void };

  constructor(
    private cell: Cell,
    private asides: Asides,
    private canvases: Canvases,
    readonly close: () => void,
  ) {
    this.id = cell.model.id;
    this.box = new AskBox({
      label: "Instruction for this cell",
      asides: () => asides,
      submit: (text) => this.submit(text),
      onKey: (event) => this.onKey(event),
    });
    const closer = button("×", "Close, and stop the agent if it is working (Esc)", close);
    closer.ariaLabel = "Close";
    this.box.node.append(closer);
    this.widget = addToCell(cell, element("div", "acp-edit", this.asked, this.view, this.box.node, this.keys), "above");
    this.view.addEventListener("keydown", (event) => event.key === "Escape" && this.onKey(event));
    this.refresh();
  }

  get turn(): TurnStatus | undefined {
    return this.asides.running.findLast((turn) => turn.cell === this.id);
  }

  /** A button of the open proposal, which may be shown at a new cell's place. */
  private answer(kind: string): HTMLButtonElement | null | undefined {
    const selector = `.acp-proposal .acp-${kind}[data-id="${this.turn?.question?.id}"]`;
    return this.cell.node.closest(".jp-Notebook")?.querySelector<HTMLButtonElement>(selector);
  }

  refresh(): void {
    const { turn } = this;
    if (turn && turn.id !== this.shown?.turn) {
      this.shown?.stop();
      this.view.replaceChildren();
      this.shown = { turn: turn.id, stop: this.canvases.draw(this.view, turn.id) };
      this.asked.textContent = turn.prompt;
    }
    if (this.shown && !this.asides.link.status) this.keepForReading(this.shown.stop);
    const isReviewing = Boolean(this.answer("reject_once"));
    this.keys.textContent = isReviewing ? KEYS : "";
    this.view.classList.toggle("acp-asks-at-cell", Boolean(turn?.question?.cell));
    this.box.input.placeholder = PLACEHOLDERS[turn && !isReviewing ? "working" : this.shown ? "later" : "first"];
  }

  private keepForReading(stop: () => void): void {
    const copy = withoutControls(this.view);
    const wasRunning = !copy.querySelector(".acp-entry");
    stop();
    this.view.append(...copy.childNodes, wasRunning ? element("b", "", CUT_SHORT) : "");
    this.shown = undefined;
  }

  private send(message: CanvasMessage): void {
    if (this.turn) this.asides.link.send("CanvasEvent", { turn: this.turn.id, message });
  }

  async submit(text: string): Promise<boolean> {
    const { id, value } = this.answer("reject_once")?.dataset ?? {};
    if (id && value) this.send({ act: "answer", id, value, values: { reason: text } });
    else if (this.turn) this.send({ act: "steer", values: { text } });
    else return this.asides.ask(text, this.id, selectionIn(this.cell));
    return true;
  }

  private onKey({ key, shiftKey, ctrlKey, metaKey, repeat }: KeyboardEvent): boolean {
    const accepts = key === "Enter" && (shiftKey || ctrlKey || metaKey) && !this.box.input.value.trim();
    const kind = key === "Escape" ? "reject_once" : shiftKey ? "allow_and_run" : "allow_once";
    if (!accepts && key !== "Escape") return false;
    const answer = this.answer(kind) ?? (accepts ? this.answer("allow_once") : null);
    if (repeat) return true;
    if (answer) answer.click();
    else if (key === "Escape") this.close();
    if (answer) this.box.input.focus({ preventScroll: true });
    return true;
  }

  dispose(): void {
    const hadTheFocus = this.widget.node.contains(document.activeElement);
    this.shown?.stop();
    this.box.dispose();
    this.widget.dispose();
    if (hadTheFocus && !this.cell.isDisposed) this.cell.node.focus({ preventScroll: true });
  }
}

/** The boxes in one view of a notebook. */
export class CellEdits {
  private boxes = new Map<Cell, EditBox>();
  /** The turns whose boxes the user has closed, and that have yet to end. */
  private closed = new Set<string>();
  /** By a cell's id, what was typed in its box when that went. */
  private drafts = new Map<string, string>();

  constructor(
    private panel: NotebookPanel,
    private asides: Asides,
    private canvases: Canvases,
  ) {
    asides.link.changed.connect(() => this.refresh(), panel);
    NotebookActions.executionScheduled.connect((_, { cell }) => this.closeIfIdle(cell), panel);
    panel.disposed.connect(() => this.boxes.forEach((box) => box.dispose()));
  }

  /** Opens the line at a cell. An `instruction` is sent at once. */
  async open(cell: Cell, instruction = ""): Promise<void> {
    for (const other of this.boxes.keys()) if (other !== cell) this.closeIfIdle(other);
    if (!cell.inViewport) await scrollTo(this.panel, cell);
    await cell.ready;
    cell.inputHidden = false;
    const { box, turn } = this.boxAt(cell);
    box.input.focus();
    if (!instruction || turn || box.input.readOnly) return;
    box.append(instruction);
    await box.submit();
  }

  private closeIfIdle(cell: Cell): void {
    const open = this.boxes.get(cell);
    if (open && !open.turn && !open.box.input.value) open.close();
  }

  private boxAt(cell: Cell): EditBox {
    const close = () => {
      const { turn } = box;
      if (turn) {
        this.closed.add(turn.id);
        this.asides.link.send("CanvasEvent", { turn: turn.id, message: { act: "stop" } });
      }
      this.remove(cell, box);
    };
    const box: EditBox = this.boxes.get(cell) ?? new EditBox(cell, this.asides, this.canvases, close);
    this.boxes.set(cell, box);
    box.box.append(this.drafts.get(box.id) ?? "");
    this.drafts.delete(box.id);
    return box;
  }

  private remove(cell: Cell, box: EditBox): void {
    this.drafts.set(box.id, box.box.input.value);
    this.boxes.delete(cell);
    box.dispose();
  }

  /** A running edit gets its box back after a reload, and after its cell was moved. */
  private refresh(): void {
    for (const [cell, box] of this.boxes) if (cell.isDisposed) this.remove(cell, box);
    for (const turn of this.asides.running) {
      const cell = findCell(this.panel, turn.cell);
      if (cell && !cell.isPlaceholder() && !this.closed.has(turn.id)) this.boxAt(cell);
    }
    this.boxes.forEach((box) => box.refresh());
  }
}
