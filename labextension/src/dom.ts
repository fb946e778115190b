// Small helpers for making elements, and for putting them into a cell.

import { Cell } from "@jupyterlab/cells";
import { PanelLayout, Widget } from "@lumino/widgets";

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function button(label: string, hint: string, act: () => void): HTMLButtonElement {
  const made = element("button", "acp-button", label);
  made.type = "button";
  made.title = hint;
  made.dataset.lmSuppressShortcuts = "true";
  made.onmousedown = (event) => event.preventDefault(); // The focus stays where it is.
  made.ondblclick = (event) => event.stopPropagation();
  made.onclick = (event) => {
    // The second half of a double click would land on the button that replaces it.
    if (event.detail <= 1) act();
  };
  return made;
}

/** Adds `node` to a cell that is ready. It is in the page only, and never in the notebook's model. */
export function addToCell(cell: Cell, node: HTMLElement, where: "above" | "below" | "end"): Widget {
  const widget = new Widget({ node });
  widget.addClass("acp-in-cell");
  node.dataset.lmSuppressShortcuts = "true";
  const layout = cell.layout as PanelLayout;
  const input = layout.widgets.findIndex((each) => each.hasClass("jp-Cell-inputWrapper"));
  layout.insertWidget({ above: input, below: input + 1, end: layout.widgets.length }[where], widget);
  return widget;
}
