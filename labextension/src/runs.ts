// Shows in a cell what the kernel puts out while it runs that cell for the agent.

import { CodeCellModel } from "@jupyterlab/cells";
import { IOutput } from "@jupyterlab/nbformat";

import { findCell, indexOf, queuedFor, unchanged } from "./cells";
import { Link } from "./link";
import { Refusal, REPLY_LIMIT } from "./messages";

interface Shown {
  outputs: IOutput[];
  count: number | null;
}

interface Change {
  id: string;
  clear?: boolean;
  output?: IOutput;
  displayId?: string;
}

function shownBy(model: CodeCellModel): Shown {
  const outputs = model.outputs.toJSON();
  if (JSON.stringify(outputs).length < REPLY_LIMIT / 2) return { outputs, count: model.executionCount };
  const text = "The earlier output was too large to keep. Run the cell to get it again.";
  return { outputs: [{ output_type: "stream", name: "stderr", text }], count: null };
}

export function serveRuns(link: Link): void {
  /** By a display's id, its place among the outputs of the cell that is running. */
  const displays = new Map<string, number>();
  const modelOf = (id: string) => {
    const model = findCell(link.panel, id)?.model;
    return model instanceof CodeCellModel ? model : undefined;
  };
  link.handle({
    start({ id, old, prompt }: { id: string; old: string; prompt: string }) {
      const model = unchanged(link.panel, id, old);
      if (!(model instanceof CodeCellModel)) throw new Refusal("It is not a code cell.");
      const earlier = shownBy(model);
      model.clearExecution();
      model.trusted = true;
      model.executionState = "running";
      displays.clear();
      const above = !!findCell(link.panel, prompt) && indexOf(link.panel, id) < indexOf(link.panel, prompt);
      return { earlier, above, queued: queuedFor(link.panel, id) };
    },

    output({ id, clear, output, displayId }: Change) {
      const outputs = modelOf(id)?.outputs;
      if (clear) {
        outputs?.clear();
        displays.clear();
      }
      if (!outputs || !output) return;
      const index = displayId ? displays.get(displayId) : undefined;
      if (index !== undefined && index < outputs.length) return outputs.set(index, output);
      outputs.add(output);
      if (displayId) displays.set(displayId, outputs.length - 1);
    },

    end({ id, count }: { id: string; count: number | null }) {
      const model = modelOf(id);
      if (!model) return;
      model.executionCount = count;
      model.executionState = "idle";
    },

    /** For a rewind. It returns what the cell showed until now. */
    show(args: { id: string; shown: Shown; count: number; force: boolean; dryRun: boolean }) {
      const { id, shown, count, force, dryRun } = args;
      const model = modelOf(id);
      if (!model) throw new Refusal("The cell is no longer in the notebook.");
      if (model.executionCount !== count && !force) throw new Refusal("The cell has run since.");
      const replaced = shownBy(model);
      if (dryRun) return replaced;
      model.outputs.clear();
      shown.outputs.forEach((output) => model.outputs.add(output));
      model.executionCount = shown.count;
      return replaced;
    },
  });
}
