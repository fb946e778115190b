// Draws the kernel's live views with the widget's own script, wherever the extension needs one.

import canvas from "../../acp_notebook/views/static/canvas.js";
import { CanvasMessage, Patch } from "./canvas-messages";
import { Link } from "./link";

type Listener = (patch: Patch) => void;

/** One notebook's canvases, by the id of the turn that they show. */
export class Canvases {
  private listeners = new Map<string, Set<Listener>>();

  constructor(private link: Link) {}

  patch(turn: string, patch: Patch): void {
    this.listeners.get(turn)?.forEach((listener) => listener(patch));
  }

  /** Returns the function that removes it. */
  draw(el: HTMLElement, turn: string): () => void {
    const listeners = this.listeners.get(turn) ?? new Set();
    this.listeners.set(turn, listeners);
    const stop = canvas.render({
      el,
      model: {
        send: (message) => this.link.send("CanvasEvent", { turn, message }),
        on: (_, listener) => void listeners.add(listener),
        off: (_, listener) => void listeners.delete(listener),
      },
    });
    return () => {
      stop();
      el.replaceChildren();
      if (!listeners.size && this.listeners.get(turn) === listeners) this.listeners.delete(turn);
    };
  }
}

/** Draws HTML that will not change, and whose buttons work. Returns the function that ends that. */
export function drawFixed(el: HTMLElement, html: string, send: (message: CanvasMessage) => void) {
  return canvas.render({
    el,
    model: {
      send: (message) => message.act === "sync" || send(message),
      on: (_, listener) => listener({ ops: [["reset"], ["set", 0, html]] }),
      off() {},
    },
  });
}
