// Connects and shares in a cell, so that the notebook still works when it is run from the top.

import { Notification } from "@jupyterlab/apputils";
import { CodeCell } from "@jupyterlab/cells";
import { NotebookActions, NotebookPanel } from "@jupyterlab/notebook";
import { OutputArea } from "@jupyterlab/outputarea";

import { insertCell, scrollTo } from "./cells";
import { askForChoice } from "./connect-dialog";
import { Choice, choiceOf, findLine, lineFor, onlyConnects, placeForCell } from "./connect-line";
import { Link } from "./link";
import { isPrompt, isPromptKernel } from "./prompts";
import { replaceText } from "./text";

/** With this error the agent is connected, and the cell says how to sign in. */
const SIGN_IN = "AuthRequired";

function loadLine(panel: NotebookPanel, magic = "load_ext"): string {
  return isPromptKernel(panel) ? "" : `%${magic} acp_notebook\n`;
}

function connectLine(panel: NotebookPanel) {
  const isPython = (cell: (typeof cells)[number]) => cell instanceof CodeCell && !isPrompt(panel, cell);
  const cells = panel.content.widgets;
  return findLine(cells.map((cell) => (isPython(cell) ? cell.model.sharedModel.source : "")));
}

/** Writes the choice into the one connect cell. Returns that, its line, and the way back. */
function write(panel: NotebookPanel, choice: Choice) {
  const { widgets, activeCellIndex } = panel.content;
  const found = connectLine(panel);
  const line = lineFor(choice, found?.line);
  if (!found) {
    const cells = widgets.map((each) => ({ source: each.model.sharedModel.source, isPrompt: isPrompt(panel, each) }));
    const index = placeForCell(cells, Math.max(0, activeCellIndex));
    const cell = insertCell(panel, index, { cell_type: "code", source: loadLine(panel) + line }) as CodeCell;
    const undo = () => panel.model?.sharedModel.deleteCell(panel.content.widgets.indexOf(cell));
    return { cell, line, undo };
  }
  const cell = widgets[found.cell] as CodeCell;
  const shared = cell.model.sharedModel;
  const [source, outputs, count] = [shared.source, cell.model.outputs.toJSON(), cell.model.executionCount];
  replaceText(shared, source.slice(0, found.start) + line + source.slice(found.start + found.line.length));
  const undo = () => {
    replaceText(shared, source);
    cell.model.outputs.clear();
    cell.model.outputs.fromJSON(outputs);
    cell.model.executionCount = count;
  };
  return { cell, line, undo };
}

/** Runs only our own lines: the rest of the cell may load data over hours of work. */
async function run(panel: NotebookPanel, cell: CodeCell, line: string) {
  const { model } = cell;
  const isOurs = onlyConnects(model.sharedModel.source);
  const others = model.outputs.toJSON().filter(({ data }) => !isOurs && !JSON.stringify(data ?? "").includes("acp-card"));
  const code = isOurs ? model.sharedModel.source.replace(/^%load_ext acp_notebook.*/m, "") : line;
  if (!others.length) model.trusted = true;
  model.executionState = "running";
  try {
    const metadata = { cellId: model.id };
    const whole = loadLine(panel, "reload_ext") + code;
    const reply = (await OutputArea.execute(whole, cell.outputArea, panel.sessionContext, metadata))?.content;
    if (isOurs) model.executionCount = reply?.execution_count ?? null;
    others.forEach((output) => model.outputs.add(output));
    return reply?.status === "ok" ? null : { ename: "", evalue: "A cell before it failed.", ...reply };
  } finally {
    model.executionState = "idle";
  }
}

/** Says whether an agent is now connected. A choice that fails leaves the notebook as it was. */
export async function connect(link: Link, target?: string): Promise<boolean> {
  const written = choiceOf(connectLine(link.panel)?.line);
  const start = target && target !== written.target ? { ...written, target, model: "" } : written;
  for (let choice: Choice | undefined = start, problem = ""; ; ) {
    choice = await askForChoice(link, choice, problem);
    if (!choice) return false;
    const { panel } = link;
    const { cell, line, undo } = write(panel, choice);
    const showTheCell = () => void scrollTo(panel, cell);
    const waiting = setTimeout(showTheCell, 3000); // The cell may be asking something.
    const failure = await run(panel, cell, line).catch((error: Error) => ({ ename: "", evalue: error.message }));
    clearTimeout(waiting);
    if (failure?.ename === SIGN_IN) showTheCell();
    if (!failure || failure.ename === SIGN_IN || cell.isDisposed) return !failure;
    undo();
    if (failure.ename === "KeyboardInterrupt") return false;
    problem = failure.evalue;
  }
}

/** Only a cell with just that text is run again, since any other may allow more. */
export async function share({ panel }: Link): Promise<void> {
  const notebook = panel.content;
  const source = `${loadLine(panel)}%acp share`;
  const cell =
    notebook.widgets.find(({ model }) => model.type === "code" && model.sharedModel.source === source) ??
    insertCell(panel, Math.max(0, notebook.activeCellIndex), { cell_type: "code", source });
  void scrollTo(panel, cell);
  await NotebookActions.runCells(notebook, [cell], panel.sessionContext);
}

/** For a new prompt in a notebook that has no agent to send it to. */
export function offerToConnect(link: Link): void {
  const { panel } = link;
  const sources = panel.content.widgets.map((cell) => cell.model.sharedModel.getSource());
  if (link.status?.agent || isPromptKernel(panel)) return;
  if (sources.some((source) => source.includes("%acp connect"))) return;
  Notification.info("No agent is connected to this notebook yet.", {
    autoClose: 8000,
    actions: [{ label: "Connect", callback: () => void connect(link) }],
  });
}
