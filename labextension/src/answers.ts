// Adds Copy and "Insert as cell" to the code in a turn, and makes its file locations links.
//
// It goes by classes, which are all that an untrusted notebook keeps of a saved turn.

import { Clipboard, Notification } from "@jupyterlab/apputils";
import { PageConfig, PathExt } from "@jupyterlab/coreutils";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { FileEditor } from "@jupyterlab/fileeditor";
import { NotebookPanel } from "@jupyterlab/notebook";
import { Widget } from "@lumino/widgets";

import { insertCell } from "./cells";
import { typeset } from "./formulas";
import { Link } from "./link";
import { asPython } from "./prompts";

const PYTHON = ["", "python", "python3", "py", "ipython", "ipython3"];
const SHELL = ["bash", "sh", "shell", "zsh"];

/** The id of the cell that was last made from each block. */
const inserted = new WeakMap<Element, string>();

function languageOf(block: Element): string {
  return block.querySelector("code")?.className.replace("language-", "") ?? "";
}

function action(label: string, run: (button: HTMLElement) => void): HTMLElement {
  const button = document.createElement("button");
  button.type = "button";
  button.setAttribute("aria-label", label);
  button.onclick = () => run(button);
  return button;
}

function copy(block: Element, button: HTMLElement): void {
  Clipboard.copyToSystem(block.textContent ?? "");
  button.setAttribute("aria-label", "Copied");
  setTimeout(() => button.setAttribute("aria-label", "Copy"), 1500);
}

/** Under the answer, and after the cells that were made from its earlier blocks. */
function placeFor(panel: NotebookPanel, block: Element): number {
  const cells = panel.content.widgets;
  let last = cells.findIndex((each) => each.node.contains(block));
  if (last < 0) return panel.content.activeCellIndex + 1; // It is in the side panel.
  for (const earlier of cells[last].node.querySelectorAll("pre.acp-code")) {
    last = Math.max(last, cells.findIndex((each) => each.model.id === inserted.get(earlier)));
    if (earlier === block) break;
  }
  return last + 1;
}

function insert(panel: NotebookPanel, block: Element): void {
  const [language, code] = [languageOf(block), block.textContent ?? ""];
  const fence = "`".repeat(Math.max(2, ...(code.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  let cell = { cell_type: "markdown", source: `${fence}${language}\n${code}\n${fence}` };
  if (PYTHON.includes(language)) cell = { cell_type: "code", source: asPython(panel, code) };
  else if (SHELL.includes(language)) cell = { cell_type: "code", source: `%%bash\n${code}` };
  else if (["markdown", "md"].includes(language)) cell.source = code;
  const notebook = panel.content;
  const index = placeFor(panel, block);
  try {
    inserted.set(block, insertCell(panel, index, cell).model.id);
  } catch (error) {
    Notification.error((error as Error).message, { autoClose: 5000 });
    return;
  }
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  void notebook.scrollToItem(index);
}

/** The paths on the server that a location may stand for, the likeliest first. */
function candidates({ panel, status }: Link, path: string): string[] {
  const slashed = (name = "") => name.replaceAll("\\", "/").replace(/\/$/, "");
  const roots = [status?.root, PageConfig.getOption("serverRoot")].filter(Boolean).map(slashed);
  const served = (absolute: string) =>
    roots
      .filter((root) => absolute.startsWith(`${root}/`))
      .map((root) => absolute.slice(root.length + 1));
  const name = slashed(path);
  if (/^(\/|[A-Za-z]:)/.test(name)) return served(name);
  const beside = PathExt.join(PathExt.dirname(panel.context.path), name);
  return [...(status?.agent ? served(`${slashed(status.agent.cwd)}/${name}`) : []), beside];
}

async function open(link: Link, manager: IDocumentManager, location: HTMLElement): Promise<void> {
  const text = location.textContent ?? "";
  const path = location.title || text;
  const line = Number(text.slice(path.length + 1));
  for (const candidate of candidates(link, path)) {
    const file = await manager.services.contents
      .get(candidate, { content: false })
      .catch(() => null);
    if (!file || file.type === "directory") continue;
    if (file.path === link.context.path) return;
    const factory = line && file.type === "file" ? "Editor" : "default";
    const widget = manager.openOrReveal(file.path, factory);
    await widget?.context.ready;
    await widget?.revealed;
    if (line && widget?.content instanceof FileEditor) {
      const editor = widget.content.editor;
      const position = { line: Math.min(line, editor.lineCount) - 1, column: 0 };
      editor.setCursorPosition(position);
      editor.revealPosition(position);
      editor.focus();
    }
    return;
  }
  const why = "it is not a file, or lies outside the folder that Jupyter serves";
  Notification.warning(`${PathExt.basename(path)} cannot be opened: ${why}.`, { autoClose: 6000 });
}

/** Watches the turns in `root` for as long as `owner` lasts. They belong to the `current` notebook. */
export function watchAnswers(
  root: HTMLElement,
  current: () => { link: Link; panel: NotebookPanel } | undefined,
  manager: IDocumentManager,
  owner: Widget,
): void {
  const done = new WeakSet<Element>();
  const decorate = (element: HTMLElement) => {
    const { link, panel } = current() ?? {};
    if (done.has(element) || !element.parentNode || !link || !panel) return;
    done.add(element);
    if (element.matches(".acp-tex")) return void typeset(panel, element);
    if (element.matches(".acp-path")) {
      element.setAttribute("role", "link");
      element.tabIndex = 0;
      element.dataset.lmSuppressShortcuts = "true";
      element.onclick = () => void open(link, manager, element);
      element.onkeydown = (event) => void (event.key === "Enter" && element.click());
      return;
    }
    const bar = document.createElement("div");
    bar.className = "acp-actions";
    bar.dataset.lmSuppressShortcuts = "true";
    bar.append(action("Copy", (button) => copy(element, button)));
    const isArguments = languageOf(element) === "json" && element.closest(".acp-tool");
    if (!isArguments) bar.append(action("Insert as cell", () => insert(panel, element)));
    element.before(bar);
  };
  const targets = ".acp pre.acp-code, .acp .acp-path, .acp .acp-tex";
  const scan = (node: Node) => {
    if (!(node instanceof HTMLElement)) return;
    if (node.matches(targets)) decorate(node);
    node.querySelectorAll<HTMLElement>(targets).forEach(decorate);
  };
  const observer = new MutationObserver((changes) => {
    for (const change of changes) change.addedNodes.forEach(scan);
  });
  observer.observe(root, { childList: true, subtree: true });
  owner.disposed.connect(() => observer.disconnect());
  scan(root);
}
