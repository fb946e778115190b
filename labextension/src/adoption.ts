// Shows a running turn whose own output has gone, as after a reload or Clear Outputs.
//
// Jupyter gives a cell's outputs only to the page that ran it, and cannot restore a widget while
// the kernel is busy. So the turn's patches, and then its final output, come over our link.

import { CodeCell } from "@jupyterlab/cells";
import { IRenderMime } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";

import canvas from "../../acp_notebook/views/static/canvas.js";
import { findCell, insertCell } from "./cells";
import { Link } from "./link";
import { FinishTurn, Handlers, TurnPlace } from "./messages";

export const TURN = "application/vnd.acp-notebook.turn+json";
export const WIDGET = "application/vnd.jupyter.widget-view+json";

type Model = Parameters<typeof canvas.render>[0]["model"];
type Listener = Parameters<Model["on"]>[1];

class TurnView extends Widget implements IRenderMime.IRenderer {
  private stop?: () => void;

  constructor(private modelOf: (turn: string) => Model | undefined) {
    super();
  }

  async renderModel({ data }: IRenderMime.IMimeModel): Promise<void> {
    this.stop?.();
    const model = this.modelOf((data[TURN] as { turn: string }).turn);
    this.node.textContent = model ? "" : String(data["text/plain"]);
    this.stop = model && canvas.render({ model, el: this.node });
  }

  dispose(): void {
    this.stop?.();
    super.dispose();
  }
}

export class Adoptions {
  private turns = new Map<string, { cell: CodeCell; listeners: Set<Listener> }>();

  constructor(private link: Link) {
    const createRenderer = () => new TurnView((turn) => this.modelOf(turn));
    link.panel.content.rendermime.addFactory({ safe: true, mimeTypes: [TURN], createRenderer }, 0);
  }

  handlers() {
    return {
      AdoptTurn: ({ place }) => this.adopt(place),
      PatchTurn: ({ turn, patch }) => {
        this.turns.get(turn)?.listeners.forEach((listener) => listener(patch));
      },
      FinishTurn: (ending) => {
        if (!this.turns.has(ending.place.turn)) this.adopt(ending.place);
        this.finish(ending);
      },
    } satisfies Partial<Handlers>;
  }

  /** The cell that shows a turn, which may have another id than the one that ran it. */
  cellOf(turn: string): CodeCell | undefined {
    const cell = this.turns.get(turn)?.cell;
    return cell?.isDisposed ? undefined : cell;
  }

  private modelOf(turn: string): Model | undefined {
    const listeners = this.turns.get(turn)?.listeners;
    return (
      listeners && {
        send: (message) => this.link.send("CanvasEvent", { turn, message }),
        on: (_, listener) => void listeners.add(listener),
        off: (_, listener) => void listeners.delete(listener),
      }
    );
  }

  private adopt({ turn, cell: id, source, alone, fallback }: TurnPlace): void {
    const panel = this.link.panel;
    const cells = panel.content.widgets;
    // A cell that was never saved is gone after a reload, and an old format saves no ids.
    const cell =
      findCell(panel, id) ??
      cells.find((each) => each instanceof CodeCell && each.model.sharedModel.source === source) ??
      insertCell(panel, cells.length, { cell_type: "code", id, source });
    if (!(cell instanceof CodeCell)) return;
    this.turns.set(turn, { cell, listeners: new Set() });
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
