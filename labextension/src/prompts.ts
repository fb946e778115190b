// Prompt cells: how they look, how they are made, and the offer under a cell that failed.

import { Cell, CodeCell } from "@jupyterlab/cells";
import { NotebookActions, NotebookPanel } from "@jupyterlab/notebook";
import { Widget } from "@lumino/widgets";

import { insertCell } from "./cells";
import { addToCell, button, element } from "./dom";
import { replaceText } from "./text";

const MARKDOWN = "text/x-ipythongfm";
const PYTHON = "text/x-ipython";
const PROMPT_LINE = /^\s*%%prompt(?![\w?]).*\n?/;
const PYTHON_LINE = /^\s*%%py([ \t]+#.*|[ \t]*)(\n|$)/;
/** What the prompt kernel gives to IPython. cell_kinds.py has the same rule. */
const IPYTHON = /^\s*(%%?[A-Za-z]|![^[]|(exit|quit)(\(\))?\s*$)/;

function language(panel: NotebookPanel): string {
  const model = panel.model;
  return String(model?.getMetadata("kernelspec")?.language ?? model?.defaultKernelLanguage ?? "");
}

export function isPromptKernel(panel: NotebookPanel): boolean {
  return language(panel) === "acp";
}

export function canPrompt(panel: NotebookPanel | null): panel is NotebookPanel {
  return !!panel && ["python", "acp"].includes(language(panel).toLowerCase());
}

export function isPrompt(panel: NotebookPanel, cell: Cell): boolean {
  const source = cell.model.sharedModel.getSource();
  const plain = isPromptKernel(panel) && !IPYTHON.test(source);
  return cell.model.type === "code" && (plain || PROMPT_LINE.test(source));
}

/** The source of a cell that runs `code` as Python. */
export function asPython(panel: NotebookPanel, code: string): string {
  return isPromptKernel(panel) && !IPYTHON.test(code) ? `%%py\n${code}` : code;
}

function asPrompt(panel: NotebookPanel, text: string): string {
  return isPromptKernel(panel) && !IPYTHON.test(text) ? text : `%%prompt\n${text}`;
}

async function editAtEnd(panel: NotebookPanel, cell: Cell): Promise<void> {
  const notebook = panel.content;
  notebook.deselectAll();
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  await notebook.scrollToItem(notebook.activeCellIndex);
  await cell.ready;
  notebook.mode = "edit";
  const end = cell.editor?.getPositionAt(cell.model.sharedModel.getSource().length);
  if (end) cell.editor?.setCursorPosition(end);
  cell.editor?.focus();
}

/** Adds a prompt under `cell`, or in it if it is empty. */
export async function addPrompt(panel: NotebookPanel, cell: Cell | null, text = ""): Promise<void> {
  const source = asPrompt(panel, text);
  if (cell?.model.type === "code" && !cell.model.sharedModel.getSource()) {
    replaceText(cell.model.sharedModel, source);
    return editAtEnd(panel, cell);
  }
  const index = cell ? panel.content.widgets.indexOf(cell) + 1 : panel.content.widgets.length;
  return editAtEnd(panel, insertCell(panel, index, { cell_type: "code", source }));
}

/** Names a cell by as much of its id as tells it from the others. */
function mention(panel: NotebookPanel, cell: Cell): string {
  const start = cell.model.id.slice(0, 8);
  const alike = panel.content.widgets.filter((each) => each.model.id.startsWith(start));
  return `@cell:${alike.length > 1 ? cell.model.id : start}`;
}

/** Adds a prompt that attaches the selected cells. */
export function askAboutSelection(panel: NotebookPanel): Promise<void> {
  const cells = panel.content.widgets.filter((cell) => panel.content.isSelectedOrActive(cell));
  const names = cells.map((cell) => mention(panel, cell)).join(" ");
  return addPrompt(panel, cells.at(-1) ?? null, `About ${names}\n`);
}

export function togglePrompt(panel: NotebookPanel): void {
  const notebook = panel.content;
  if (!notebook.activeCell || notebook.activeCell.readOnly) return;
  const source = notebook.activeCell.model.sharedModel.getSource();
  const toggled = isPrompt(panel, notebook.activeCell)
    ? asPython(panel, source.replace(PROMPT_LINE, ""))
    : asPrompt(panel, source.replace(PYTHON_LINE, ""));
  notebook.deselectAll();
  NotebookActions.changeCellType(notebook, "code");
  replaceText(notebook.activeCell.model.sharedModel, toggled);
}

function dress(panel: NotebookPanel, cell: CodeCell): void {
  if (cell.isDisposed || panel.isDisposed) return;
  const [model, prompt] = [cell.model, isPrompt(panel, cell)];
  const code = isPromptKernel(panel) ? PYTHON : panel.content.codeMimetype;
  if (prompt) model.mimeType = MARKDOWN;
  else if (isPromptKernel(panel) || cell.hasClass("acp-prompt-cell")) model.mimeType = code;
  cell.toggleClass("acp-prompt-cell", prompt);
  cell.toggleClass("acp-magic-cell", prompt && PROMPT_LINE.test(model.sharedModel.getSource()));
}

/** The name of the error that `cell` ended with, if an agent could help with it. */
function failureOf(panel: NotebookPanel, cell: CodeCell): string {
  const outputs = cell.model.outputs;
  const last = outputs.length ? outputs.get(outputs.length - 1) : null;
  if (last?.type !== "error" || !canPrompt(panel) || isPrompt(panel, cell)) return "";
  const name = String(last.toJSON().ename);
  const ours = /^%acp\b/m.test(cell.model.sharedModel.getSource());
  return ours || name === "KeyboardInterrupt" ? "" : name;
}

interface Help {
  /** Hears that a prompt about an error has been added. */
  onAdded(): void;
  fix(cell: Cell, error: string): void;
}

function askAboutFailure(panel: NotebookPanel, cell: CodeCell, { onAdded }: Help): void {
  // The message may hold a secret. The kernel attaches it, masked.
  const text = `${mention(panel, cell)} failed with ${failureOf(panel, cell)}. Find the cause and fix it.`;
  const next = panel.content.widgets[panel.content.widgets.indexOf(cell) + 1];
  if (next?.model.sharedModel.getSource().includes(text)) void editAtEnd(panel, next);
  else void addPrompt(panel, cell, text).then(onAdded);
}

function offerHelp(panel: NotebookPanel, cell: CodeCell, help: Help): () => void {
  let offer: Widget | null = null;
  return () => {
    if (cell.isDisposed || cell.isPlaceholder()) return;
    if (!failureOf(panel, cell)) {
      offer?.dispose();
      offer = null;
    } else if (!offer) {
      const fix = button("Fix", "Have the agent propose a change to this cell", () =>
        help.fix(cell, failureOf(panel, cell)),
      );
      const ask = button("Ask the agent", "Add a prompt about this error", () => askAboutFailure(panel, cell, help));
      offer = addToCell(cell, element("div", "acp-ask", fix, ask), "end");
    }
  };
}

/** Keeps the look of every code cell in step with its text. */
export function watchPrompts(panel: NotebookPanel, help: Help): void {
  const refreshers = new WeakMap<Cell, () => void>();
  const watch = (cell: CodeCell) => {
    const offer = offerHelp(panel, cell, help);
    const refresh = () => {
      dress(panel, cell);
      offer();
    };
    cell.model.contentChanged.connect(refresh, cell);
    // The notebook sets the type of all its cells whenever the kernel reports its language.
    cell.model.mimeTypeChanged.connect(() => queueMicrotask(refresh), cell);
    void cell.ready.then(refresh);
    refreshers.set(cell, refresh);
    refresh();
  };
  const scan = () => {
    for (const cell of panel.content.widgets) {
      if (cell instanceof CodeCell && !refreshers.has(cell)) watch(cell);
    }
  };
  panel.model?.cells.changed.connect(() => queueMicrotask(scan));
  panel.model?.metadataChanged.connect(() => {
    panel.content.widgets.forEach((cell) => refreshers.get(cell)?.());
  });
  scan();
}
