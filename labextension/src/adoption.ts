// Shows a running turn whose own output has gone, as after a reload or Clear Outputs.
//
// Jupyter gives a cell's outputs only to the page that ran it, and cannot restore a widget while
// the kernel is busy. So the turn's patches, and then its final output, come over our link.

import { Notification } from "@jupyterlab/apputils";
import { Cell, CodeCell } from "@jupyterlab/cells";
import { IRenderMime } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";

import { Canvases } from "./canvases";
import { findCell, indexOf, insertCell } from "./cells";
import { Link } from "./link";
import { FinishTurn, Handlers, TurnPlace } from "./messages";
import { stampedOutputs, stampOf } from "./redrawing";
import { replaceText } from "./text";

export const TURN = "application/vnd.acp-notebook.turn+json";
export const WIDGET = "application/vnd.jupyter.widget-view+json";

const EDITED = "The prompt was edited while it ran. Its answer is in a cell of its own, above yours.";

type Output = FinishTurn["output"];

class TurnView extends Widget implements IRenderMime.IRenderer {
  private stop?: () => void;

  /** `draw` returns nothing for a turn that is not running. */
  constructor(private draw: (el: HTMLElement, turn: string) => (() => void) | undefined) {
    super();
  }

  async renderModel({ data }: IRenderMime.IMimeModel): Promise<void> {
    this.stop?.();
    this.node.textContent = "";
    this.stop = this.draw(this.node, (data[TURN] as { turn: string }).turn);
    if (!this.stop) this.node.textContent = String(data["text/plain"]);
  }

  dispose(): void {
    this.stop?.();
    super.dispose();
  }
}

/** Clears a cell that was saved while it showed the running turn. */
function clearIfLive(cell: CodeCell, turn: string): void {
  const outputs = cell.model.outputs.toJSON();
  const isLive = ({ data }: Output) => {
    const bundle = (data ?? {}) as Record<string, { turn: string }>;
    return WIDGET in bundle || bundle[TURN]?.turn === turn;
  };
  if (outputs.some(isLive)) cell.model.clearExecution();
}

function showBeside(cell: CodeCell, output: Output): void {
  const shown = stampedOutputs([cell]).find(({ id }) => id === stampOf(output.metadata)?.id);
  if (shown) cell.model.outputs.set(shown.index, output);
  else cell.model.outputs.add(output);
}

export class Adoptions {
  private turns = new Map<string, CodeCell>();

  constructor(
    private link: Link,
    canvases: Canvases,
  ) {
    const createRenderer = () =>
      new TurnView((el, turn) => (this.turns.has(turn) ? canvases.draw(el, turn) : undefined));
    link.panel.content.rendermime.addFactory({ safe: true, mimeTypes: [TURN], createRenderer }, 0);
  }

  handlers() {
    return {
      AdoptTurn: ({ place }) => this.adopt(place),
      ShowBeside: ({ turn, output }) => {
        const cell = this.cellOf(turn);
        if (cell) showBeside(cell, output);
      },
      FinishTurn: (ending) => {
        if (!this.turns.has(ending.place.turn)) this.adopt(ending.place);
        this.finish(ending);
      },
    } satisfies Partial<Handlers>;
  }

  /** The cell that shows a turn, which may have another id than the one that ran it. */
  cellOf(turn: string): CodeCell | undefined {
    const cell = this.turns.get(turn);
    return cell?.isDisposed ? undefined : cell;
  }

  /** Whether the cell's text is what the file had before the turn, and so has been typed over. */
  private isFromAnEarlierSave(cell: CodeCell, started: number): boolean {
    const saved = Date.parse(this.link.context.contentsModel?.last_modified ?? "");
    const { undoManager } = cell.model.sharedModel as { undoManager?: { canUndo(): boolean } };
    return saved < started * 1000 && !cell.outputArea.future && !undoManager?.canUndo();
  }

  /** A cell with the text that the turn answers. Text that the user has typed since is kept. */
  private cellFor({ turn, cell: id, source, started }: TurnPlace) {
    const panel = this.link.panel;
    const cells = panel.content.widgets;
    const hasTheText = (cell?: Cell) => cell instanceof CodeCell && cell.model.sharedModel.source === source;
    const original = findCell(panel, id);
    // A cell that was never saved is gone after a reload, and an old format saves no ids.
    const found = (original ? [this.cellOf(turn), findCell(panel, turn), original] : cells).find(hasTheText);
    if (found) return found;
    if (!original) return insertCell(panel, cells.length, { cell_type: "code", id, source });
    if (original instanceof CodeCell) {
      if (this.isFromAnEarlierSave(original, started)) {
        replaceText(original.model.sharedModel, source);
        original.model.clearExecution();
        return original;
      }
      if (!original.outputArea.future) clearIfLive(original, turn);
    }
    Notification.info(EDITED, { autoClose: 10_000 });
    const free = findCell(panel, turn) ? undefined : turn;
    return insertCell(panel, indexOf(panel, id), { cell_type: "code", id: free, source });
  }

  private adopt(place: TurnPlace): void {
    const { turn, alone, fallback, beside } = place;
    const cell = this.cellFor(place);
    if (!(cell instanceof CodeCell)) return;
    this.turns.set(turn, cell);
    const outputs = cell.model.outputs;
    const kept = outputs.toJSON().filter(({ data }) => {
      const bundle = (data ?? {}) as Record<string, { turn: string }>;
      const stale = WIDGET in bundle || (TURN in bundle && !this.turns.has(bundle[TURN].turn));
      return !alone && !stale && bundle[TURN]?.turn !== turn;
    });
    outputs.clear();
    if (!kept.length) cell.model.trusted = true;
    const data = { [TURN]: { turn }, "text/plain": fallback };
    for (const output of kept) outputs.add(output);
    outputs.add({ output_type: "display_data", data, metadata: {} });
    for (const output of beside) showBeside(cell, output);
  }

  private finish({ place: { turn }, output, count, error }: FinishTurn): void {
    const cell = this.cellOf(turn);
    this.turns.delete(turn);
    if (!cell) return;
    const outputs = cell.model.outputs;
    for (let index = 0; index < outputs.length; index++) {
      if ((outputs.get(index).data[TURN] as { turn?: string })?.turn === turn) {
        outputs.set(index, output);
      }
    }
    if (error) outputs.add(error);
    if (count) {
      cell.model.executionCount = count;
      cell.model.executionState = "idle";
    }
  }
}
