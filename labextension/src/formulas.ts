// Hands the page's typesetter the formulas that have no MathML, as in an untrusted notebook.

import { NotebookPanel } from "@jupyterlab/notebook";

export async function typeset(panel: NotebookPanel, source: HTMLElement): Promise<void> {
  const typesetter = panel.content.rendermime.latexTypesetter;
  if (!typesetter || source.previousElementSibling?.querySelector("math")) return;
  const drawn = document.createElement("span");
  const tex = source.textContent;
  drawn.textContent = source.matches(".acp-display") ? `\\[${tex}\\]` : `\\(${tex}\\)`;
  source.after(drawn);
  await typesetter.typeset(drawn);
  // TeX that it cannot draw is better shown as it is.
  if (!drawn.firstElementChild || drawn.querySelector("mjx-merror, merror")) return drawn.remove();
  source.hidden = true;
}
