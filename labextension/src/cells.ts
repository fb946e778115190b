// Reads and changes the open notebook's cells for the agent.

import { Notification } from "@jupyterlab/apputils";
import { Cell, CodeCell, CodeCellModel, ICellModel } from "@jupyterlab/cells";
import { INotebookModel, NotebookActions, NotebookPanel } from "@jupyterlab/notebook";

import { Link, Refusal, REPLY_LIMIT } from "./link";
import { Handlers } from "./messages";
import { ownStep, replaceText } from "./text";

type NewCell = Parameters<INotebookModel["sharedModel"]["insertCell"]>[1];

/** Our key in the metadata of cells. */
export const MARK = "acp_notebook";
const OUTPUTS = 200;
const TEXT_TYPES = ["text/markdown", "text/plain"];
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** The characters that are left in a reply for what cannot be cut. */
interface Room {
  images: number;
  rich: number;
}

export function findCell(panel: NotebookPanel, id: string): Cell | undefined {
  return panel.content.widgets.find((cell) => cell.model.id === id);
}

/** The notebook's own `scrollToCell` also selects the cell, and puts the focus into its editor. */
export async function scrollTo({ content }: NotebookPanel, cell: Cell, align: "auto" | "end" = "auto"): Promise<void> {
  await content.scrollToItem(content.widgets.indexOf(cell), align).catch(() => undefined); // A later scroll won.
}

/** Makes a cell the active one and scrolls to it, with nothing of it collapsed. */
export async function revealCell(panel: NotebookPanel, cell: Cell, align: "auto" | "end"): Promise<void> {
  const { content } = panel;
  if (cell.isHidden) NotebookActions.expandParent(cell, content);
  if (cell instanceof CodeCell) cell.outputHidden = false;
  content.deselectAll();
  content.activeCellIndex = content.widgets.indexOf(cell);
  await scrollTo(panel, cell, align);
}

export async function showCell(panel: NotebookPanel, id: string): Promise<void> {
  const cell = findCell(panel, id);
  if (!cell) return void Notification.info("That cell is no longer in the notebook.", { autoClose: 4000 });
  await revealCell(panel, cell, "auto");
  cell.node.focus({ preventScroll: true });
}

export function insertCell(panel: NotebookPanel, index: number, cell: NewCell): Cell {
  const shared = writable(panel).sharedModel;
  const metadata = cell.metadata ?? (cell.cell_type === "code" ? { trusted: true } : {});
  ownStep(shared, () => shared.insertCell(index, { ...cell, metadata } as NewCell));
  return panel.content.widgets[index];
}

function writable(panel: NotebookPanel): INotebookModel {
  if (!panel.model || panel.model.readOnly) throw new Refusal("The notebook is read-only.");
  return panel.model;
}

export function indexOf(panel: NotebookPanel, id: string): number {
  const index = panel.content.widgets.findIndex((cell) => cell.model.id === id);
  if (index < 0) throw new Refusal("The cell is no longer in the notebook.");
  return index;
}

/** The cell, provided that it still holds `source` and is not locked. */
export function unchanged(panel: NotebookPanel, id: string, source: string, ...locks: string[]) {
  const model = writable(panel).cells.get(indexOf(panel, id));
  if (model.sharedModel.getSource() !== source) {
    throw new Refusal("The cell has changed since.");
  }
  for (const lock of locks) {
    if (model.getMetadata(lock) === false) throw new Refusal(`The cell is marked not ${lock}.`);
  }
  return model;
}

/** The requests for this cell that Run All has sent, and that the kernel has yet to get to. */
export function queuedFor(panel: NotebookPanel, id: string): string[] {
  const cell = findCell(panel, id);
  const future = cell instanceof CodeCell ? cell.outputArea.future : null;
  return future && !future.isDisposed ? [future.msg.header.msg_id] : [];
}

/** Outputs as a notebook file has them, but only as much as the kernel could pass on. */
function outputsOf(model: ICellModel, limit: number, room: Room) {
  if (!(model instanceof CodeCellModel)) return [];
  const cut = (value: unknown) => {
    const text = Array.isArray(value) ? value.join("") : String(value);
    if (text.length <= limit) return text;
    // Whole lines, so that no secret is cut into a piece that the kernel would not know.
    const head = text.slice(0, text.lastIndexOf("\n", limit / 2) + 1);
    const end = text.indexOf("\n", text.length - limit / 2);
    return `${head}[... a long output is cut here ...]${end < 0 ? "" : text.slice(end)}`;
  };
  const ifItFits = (value: unknown) => {
    const size = JSON.stringify(value ?? "").length;
    if (size > room.rich) return "";
    room.rich -= size;
    return value;
  };
  const read = (index: number) => {
    const output = model.outputs.get(index).toJSON() as Record<string, unknown>;
    const given = (output.data ?? {}) as Record<string, unknown>;
    const data: Record<string, unknown> = {};
    for (const type of TEXT_TYPES.filter((each) => each in given)) data[type] = cut(given[type]);
    for (const type of IMAGE_TYPES.filter((each) => each in given)) {
      const image = [given[type]].flat().join("");
      const fits = image.length <= room.images;
      data[type] = fits ? image : "";
      room.images -= fits ? image.length : 0;
    }
    // A plain text of one line may only name a type, as that of a styled table does.
    if (!("text/markdown" in given) && !String(given["text/plain"]).includes("\n")) {
      for (const type in given) data[type] ??= ifItFits(given[type]);
    }
    return {
      output_type: output.output_type,
      name: output.name,
      text: cut(output.text ?? ""),
      traceback: [cut([output.traceback ?? []].flat().join("\n"))],
      data,
      metadata: { [MARK]: ifItFits((output.metadata as Record<string, unknown> | undefined)?.[MARK]) },
    };
  };
  const indexes = [...Array(model.outputs.length).keys()];
  if (indexes.length <= OUTPUTS) return indexes.map(read);
  const half = OUTPUTS / 2 - 1;
  const text = `\n[... ${indexes.length - 2 * half} outputs left out ...]\n`;
  const gap = { output_type: "stream", text };
  return [...indexes.slice(0, half).map(read), gap, ...indexes.slice(-half).map(read)];
}

/** `onWork` gets the id of each cell that is added or changed. */
export function cellHandlers(link: Link, onWork: (id: string) => void) {
  let snapshot = "";
  return {
    ReadCells({ outputs_of, images }) {
      const models = link.panel.content.widgets.map((cell) => cell.model);
      const wanted = models.filter((model) => outputs_of?.includes(model.id) ?? true);
      const count = wanted.reduce(
        (sum, model) => sum + (model instanceof CodeCellModel ? model.outputs.length : 0),
        1,
      );
      const limit = Math.min(40_000, REPLY_LIMIT / 6 / count);
      const room = { images: images ? REPLY_LIMIT / 3 : 0, rich: REPLY_LIMIT / (images ? 6 : 3) };
      const cells = models.map((model) => ({
        id: model.id,
        cell_type: model.type,
        source: model.sharedModel.getSource(),
        mark: model.getMetadata(MARK) ?? null,
        execution_count: model instanceof CodeCellModel ? model.executionCount : null,
        is_running: model instanceof CodeCellModel && model.executionState === "running",
        outputs: wanted.includes(model) ? outputsOf(model, limit, room) : [],
      }));
      return { path: link.panel.context.path, cells };
    },

    InsertCell({ cell, after, mark }) {
      const anchor = after.find((id) => !id || findCell(link.panel, id));
      if (anchor === undefined) throw new Refusal("The cell to go under is no longer there.");
      if (typeof cell.id === "string" && findCell(link.panel, cell.id)) {
        throw new Refusal("The cell is in the notebook already.");
      }
      const index = anchor ? indexOf(link.panel, anchor) + 1 : 0;
      const { model } = insertCell(link.panel, index, cell as NewCell);
      if (mark) {
        model.setMetadata(MARK, mark);
        const prompt = findCell(link.panel, mark.prompt)?.model;
        prompt?.setMetadata(MARK, { version: 1, ...prompt.getMetadata(MARK), has_cells: true });
      }
      onWork(model.id);
      return model.id;
    },

    EditCell({ id, old, source, mark }) {
      const model = unchanged(link.panel, id, old, "editable");
      const earlier = model.getMetadata(MARK) ?? null;
      replaceText(model.sharedModel, source);
      if (mark) model.setMetadata(MARK, mark);
      onWork(id);
      return { replaced_mark: mark && earlier, queued: queuedFor(link.panel, id) };
    },

    DeleteCell({ id, old }) {
      const cell = unchanged(link.panel, id, old, "editable", "deletable").toJSON();
      const [index, shared] = [indexOf(link.panel, id), writable(link.panel).sharedModel];
      const above = link.panel.content.widgets.slice(0, index).map((each) => each.model.id);
      const queued = queuedFor(link.panel, id);
      ownStep(shared, () => shared.deleteCell(index));
      const fits = JSON.stringify(cell).length < REPLY_LIMIT / 2;
      const kept = fits ? cell : { ...cell, outputs: [], attachments: undefined };
      return { cell: kept, after: [...above.reverse(), ""], queued };
    },

    ReadNotebook({ offset }) {
      if (!offset) snapshot = JSON.stringify(link.panel.model?.toJSON());
      const size = snapshot.length;
      let next = Math.min(size, offset + REPLY_LIMIT / 3);
      if (/[\ud800-\udbff]/.test(snapshot[next - 1])) next++;
      const text = snapshot.slice(offset, next);
      if (next >= size) snapshot = "";
      return { text, next, size, path: link.panel.context.path };
    },
  } satisfies Partial<Handlers>;
}
