// Shows in a cell the kernel's output while it runs that cell for the agent.

import { Cell, CodeCell, CodeCellModel } from "@jupyterlab/cells";

import { findCell, indexOf, queuedFor, unchanged } from "./cells";
import { Link, Refusal, REPLY_LIMIT } from "./link";
import { CellOutputs, Handlers } from "./messages";

function shownBy(model: CodeCellModel): CellOutputs {
  const outputs = model.outputs.toJSON();
  if (JSON.stringify(outputs).length < REPLY_LIMIT / 2) return { outputs, count: model.executionCount };
  const text = "The earlier output was too large to keep. Run the cell to get it again.";
  return { outputs: [{ output_type: "stream", name: "stderr", text }], count: null };
}

/** The code that waits in the kernel's queue for this cell, if any does. */
function waitingCode(cell: Cell): string | undefined {
  if (!(cell instanceof CodeCell) || cell.model.executionState !== "running") return undefined;
  return cell.outputArea.future?.msg.content.code;
}

/** `onWork` gets the id of each cell that begins to run. */
export function runHandlers(link: Link, onWork: (id: string) => void) {
  /** By a display's id, its place among the outputs of the cell that is running. */
  const displays = new Map<string, number>();
  const modelOf = (id: string) => {
    const model = findCell(link.panel, id)?.model;
    return model instanceof CodeCellModel ? model : undefined;
  };
  return {
    ReadQueue({ prompt, id }) {
      const cells = link.panel.content.widgets;
      const end = indexOf(link.panel, id);
      const start = findCell(link.panel, prompt) ? indexOf(link.panel, prompt) + 1 : end;
      const above = cells.slice(start, end).flatMap((cell, offset) => {
        const [code, source] = [waitingCode(cell), cell.model.sharedModel.getSource()];
        const queued = { id: cell.model.id, number: start + offset + 1, source };
        return code === undefined ? [] : [{ ...queued, is_edited: code !== source }];
      });
      return { above, is_queued: waitingCode(cells[end]) !== undefined };
    },

    StartRun({ id, source, prompt }) {
      const model = unchanged(link.panel, id, source);
      if (!(model instanceof CodeCellModel)) throw new Refusal("It is not a code cell.");
      const earlier = shownBy(model);
      model.clearExecution();
      model.trusted = true;
      model.executionState = "running";
      displays.clear();
      onWork(id);
      const above = !!findCell(link.panel, prompt) && indexOf(link.panel, id) < indexOf(link.panel, prompt);
      return { earlier, is_above_prompt: above, queued: queuedFor(link.panel, id) };
    },

    ClearOutputs({ id }) {
      modelOf(id)?.outputs.clear();
      displays.clear();
    },

    AddOutput({ id, output, display_id: displayId }) {
      const outputs = modelOf(id)?.outputs;
      if (!outputs) return;
      const index = displayId ? displays.get(displayId) : undefined;
      if (index !== undefined && index < outputs.length) return outputs.set(index, output);
      outputs.add(output);
      if (displayId) displays.set(displayId, outputs.length - 1);
    },

    EndRun({ id, count }) {
      const model = modelOf(id);
      if (!model) return;
      model.executionCount = count;
      model.executionState = "idle";
    },

    RestoreOutputs({ id, earlier, count, force, dry_run }) {
      const model = modelOf(id);
      if (!model) throw new Refusal("The cell is no longer in the notebook.");
      if (model.executionCount !== count && !force) throw new Refusal("The cell has run since.");
      const replaced = shownBy(model);
      if (dry_run) return replaced;
      model.outputs.clear();
      earlier.outputs.forEach((output) => model.outputs.add(output));
      model.executionCount = earlier.count;
      return replaced;
    },
  } satisfies Partial<Handlers>;
}
