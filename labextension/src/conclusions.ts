// Shows a turn's closing words under the last of the cells that it built, where the reader arrives.
//
// They stay in the prompt's output, so that a replay, a rewind and "Out of date" still govern them.

import { Cell, CodeCell } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";
import { MimeModel } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";

import { MARK } from "./cells";
import { addToCell, element } from "./dom";
import { lastCells } from "./placing";
import { isPrompt } from "./prompts";
import { stampedOutputs } from "./redrawing";

/** style/index.css hides the same in the prompt's output. */
const WORDS = ".acp > .acp-text:not(:has(~ .acp-tool, ~ .acp-steps))";
const BESIDE = ".acp > .acp-since, :is(.acp, .acp-changes) > .acp-warning";
const HEADING = ".acp > .acp-head > b";

interface Shown {
  under: Cell;
  html: string;
  widget?: Widget;
}

/** The output of a prompt that shows just one turn, which has ended. */
function outputOf(prompt: Cell) {
  const outputs = stampedOutputs([prompt]);
  return outputs.length === 1 ? (prompt as CodeCell).model.outputs.get(outputs[0].index) : undefined;
}

function conclusionIn(html: string): string {
  const turn = new DOMParser().parseFromString(html, "text/html");
  const parts = (selector: string) => Array.from(turn.querySelectorAll(selector), (each) => each.outerHTML).join("");
  const facts = [".acp > .acp-replayed", ".acp-changes-title"].map((each) => turn.querySelector(each)?.textContent);
  const state = facts[1]?.match(/\((.*)\)/)?.[1] ?? facts[0];
  const head = element("div", "acp-head", turn.querySelector(HEADING) ?? "", " · conclusion", state ? ` · ${state}` : "");
  return parts(WORDS) && `<div class="acp tex2jax_ignore mathjax_ignore">${head.outerHTML}${parts(WORDS)}${parts(BESIDE)}</div>`;
}

export function watchConclusions(panel: NotebookPanel, onShown: (cell: Cell) => void): void {
  const shown = new Map<Cell, Shown>();

  const draw = async (prompt: Cell, entry: Shown, trusted: boolean) => {
    const conclusion = conclusionIn(entry.html);
    if (!conclusion) return;
    // The page's own renderer sanitises what comes from a notebook that is not trusted.
    const renderer = panel.content.rendermime.createRenderer("text/html");
    await renderer.renderModel(new MimeModel({ data: { "text/html": conclusion }, trusted }));
    if (shown.get(prompt) === entry) prompt.addClass("acp-concluded");
    await entry.under.ready;
    if (shown.get(prompt) !== entry || entry.under.isDisposed) return renderer.dispose();
    entry.widget = addToCell(entry.under, element("div", "acp-conclusion", renderer.node), "end");
    entry.widget.disposed.connect(() => renderer.dispose());
    onShown(entry.under);
  };

  const refresh = () => {
    const cells = panel.isDisposed ? [] : panel.content.widgets;
    const described = cells.map((cell) => ({
      id: cell.model.id,
      isPrompt: isPrompt(panel, cell),
      madeBy: cell.model.getMetadata(MARK)?.prompt,
    }));
    const wanted = new Map(Array.from(lastCells(described), ([prompt, last]) => [cells[prompt], cells[last]]));
    const htmlOf = (prompt: Cell) => String(outputOf(prompt)?.data["text/html"] ?? "");
    for (const [prompt, { under, html, widget }] of shown) {
      if (wanted.get(prompt) === under && htmlOf(prompt) === html) continue;
      shown.delete(prompt);
      widget?.dispose();
      prompt.removeClass("acp-concluded");
    }
    for (const [prompt, under] of wanted) {
      if (shown.has(prompt)) continue;
      const entry = { under, html: htmlOf(prompt) };
      shown.set(prompt, entry);
      void draw(prompt, entry, outputOf(prompt)?.trusted ?? false);
    }
  };

  let timer: ReturnType<typeof setTimeout> | undefined;
  const soon = () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      refresh();
    }, 100);
  };
  panel.model?.contentChanged.connect(soon, panel);
  void panel.context.ready.then(soon);
}
