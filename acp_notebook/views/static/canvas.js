// Applies the kernel's patches to the page, and reports clicks. All HTML is made in the kernel.

/**
 * @import {CanvasMessage, Patch} from "../../../labextension/src/canvas-messages"
 * @typedef {Patch["ops"][number]} Op
 * @typedef {{
 *   send(message: CanvasMessage): void,
 *   on(event: string, handler: (patch: Patch) => void): void,
 *   off(event: string, handler: (patch: Patch) => void): void,
 * }} Model
 */

const SILENCE_SECONDS = 5;
const SETTLE_MS = 400;
const SYNC_MS = 2000;
const SYNC_TRIES = 30;
const CONTROLS = ".acp-button, summary, input, select, textarea";
const FIELDS = "form :is(input, select, textarea)";
const FOLDED_RUN = 4;
/** @type {Record<string, string>} */
const ESCAPED = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** @param {Element} parent @param {string} [className] */
function appendDiv(parent, className = "") {
  const div = parent.appendChild(document.createElement("div"));
  div.className = className;
  return div;
}

/** @param {HTMLFormElement} form */
function valuesOf(form) {
  /** @type {Record<string, string | boolean | string[]>} */
  const values = {};
  for (const input of form.querySelectorAll("input")) {
    values[input.name] = input.type === "checkbox" ? input.checked : input.value;
  }
  for (const area of form.querySelectorAll("textarea")) values[area.name] = area.value;
  for (const select of form.querySelectorAll("select")) {
    const chosen = Array.from(select.selectedOptions, (option) => option.value);
    values[select.name] = select.multiple && chosen.length ? chosen : select.value;
  }
  return values;
}

/**
 * Returns what the user has typed for a question, whichever of its buttons is clicked.
 * @param {Element} root @param {string} [id]
 */
function typedFor(root, id) {
  /** @type {Record<string, string>} */
  const values = {};
  for (const field of root.querySelectorAll(`[data-question="${id}"]`)) {
    const { name, value, defaultValue } = /** @type {HTMLInputElement} */ (field);
    if (value !== defaultValue) values[name] = value;
  }
  return values;
}

/** @param {Element} field */
function keyOf(field) {
  return ["name", "data-question"].map((name) => field.getAttribute(name)).join();
}

/**
 * Replaces an element's content, and keeps what the user did to it: folds, typing and focus.
 * @param {HTMLElement} node @param {string} html
 */
function redraw(node, html) {
  const folds = Array.from(node.querySelectorAll("details"));
  const fields = Array.from(node.querySelectorAll(FIELDS));
  const focused = Array.from(node.querySelectorAll(CONTROLS)).indexOf(
    /** @type {Element} */ (document.activeElement),
  );
  const before = node.querySelector(".acp-question")?.getBoundingClientRect().top;
  node.innerHTML = html;
  const question = node.querySelector(".acp-question");
  node.querySelectorAll("details").forEach((fold, index) => {
    if (folds[index]?.dataset.chosen && !(question && before === undefined)) {
      fold.open = folds[index].open;
      fold.dataset.chosen = "yes";
    }
  });
  node.querySelectorAll(FIELDS).forEach((field, index) => {
    const typed = fields[index];
    if (typed?.tagName === field.tagName && keyOf(typed) === keyOf(field)) field.replaceWith(typed);
  });
  if (focused >= 0) {
    const control = node.querySelectorAll(CONTROLS)[focused];
    if (control instanceof HTMLElement) control.focus({ preventScroll: true });
    else focusTheNotebook(node);
  }
  for (const output of node.querySelectorAll(".acp-output")) output.scrollTop = output.scrollHeight;
  const moved = before !== undefined && question?.getBoundingClientRect().top !== before;
  if (question && moved && !question.closest("form")) {
    // The buttons moved because there is more to read, so a click already under way is void.
    const buttons = question.querySelectorAll("button");
    buttons.forEach((button) => (button.disabled = true));
    setTimeout(() => buttons.forEach((button) => (button.disabled = false)), SETTLE_MS);
  }
}

/**
 * Folds a long run of finished tool calls at the end of `body`. views/turns.py does so when saving.
 * @param {HTMLElement} body
 */
function foldFinishedSteps(body) {
  const run = [];
  let before = body.lastElementChild;
  while (before?.querySelector(":scope > :is(.acp-settled, .acp-aside)")) {
    run.unshift(before);
    before = before.previousElementSibling;
  }
  let fold = before?.matches(".acp-steps") ? before : null;
  if (!fold && run.filter((node) => node.querySelector(".acp-settled")).length < FOLDED_RUN) return;
  if (!fold) {
    fold = body.appendChild(document.createElement("details"));
    fold.className = "acp-fold acp-steps";
    fold.append(document.createElement("summary"));
  }
  fold.append(...run);
  const failed = fold.querySelectorAll(".acp-bad").length;
  const label = `${fold.querySelectorAll(".acp-settled").length} steps`;
  fold.children[0].textContent = failed ? `${label}, ${failed} failed` : label;
}

/**
 * Gives the focus to the notebook's active cell, so that its keys work.
 * @param {Element} inside
 */
function focusTheNotebook(inside) {
  const cell = inside.closest(".jp-Notebook")?.querySelector(".jp-Cell.jp-mod-active");
  const isThere = cell?.contains(document.activeElement) && !inside.contains(document.activeElement);
  if (cell instanceof HTMLElement && !isThere) cell.focus({ preventScroll: true });
}

class Canvas {
  /** @param {Model} model @param {HTMLElement} el */
  constructor(model, el) {
    this.model = model;
    this.root = appendDiv(el, "acp acp-live jp-RenderedHTMLCommon tex2jax_ignore mathjax_ignore");
    this.head = appendDiv(this.root);
    this.body = appendDiv(this.root, "acp-body");
    this.foot = appendDiv(this.root, "acp-foot");
    this.announcer = appendDiv(this.root, "jp-sr-only");
    this.announcer.setAttribute("role", "alert");
    this.announcer.style.cssText = "position:absolute;clip-path:inset(50%)";
    /** @type {Map<number, {node: HTMLElement, base: string, tail?: HTMLElement, raw?: HTMLElement}>} */
    this.entries = new Map();
    /** @type {Op[]} */
    this.held = [];
    this.synced = false;
    this.started = this.heard = performance.now();
    this.root.addEventListener("click", (event) => this.onClick(event));
    this.root.addEventListener("mousedown", (event) => {
      // A click on a button leaves the focus and the active cell where they are.
      if (/** @type {Element} */ (event.target).closest("button")) event.preventDefault();
    });
    this.root.addEventListener("change", (event) => this.onChange(event));
    this.root.addEventListener("input", (event) => {
      const field = /** @type {HTMLInputElement} */ (event.target);
      field.classList.toggle("acp-typed", field.value !== field.defaultValue);
      if (field.closest(".acp-steer")) model.send({ act: "draft", values: { text: field.value } });
    });
    this.root.addEventListener("submit", (event) => event.preventDefault());
    this.root.addEventListener("keydown", (event) => this.onKey(event));
    // Keeps the notebook's own shortcuts off the keys that work these controls.
    this.root.dataset.lmSuppressShortcuts = "true";
  }

  /** @param {Patch} patch */
  receive(patch) {
    const now = performance.now();
    if (patch.elapsed !== undefined) this.started = now - 1000 * patch.elapsed;
    this.heard = now - 1000 * (patch.silent ?? 0);
    if (patch.ops[0]?.[0] === "reset") this.synced = true;
    if (this.synced) this.held = this.held.concat(patch.ops);
    this.tick();
  }

  tick() {
    // Nothing above a question may change while the pointer is on its buttons.
    const aimed = this.root.querySelector(".acp-question:hover button:enabled");
    // A button that is drawn again between the press and the release gets no click.
    const skipping = this.head.querySelector(".acp-skip button:enabled:hover");
    const ops = this.held;
    this.held = [];
    for (const op of ops) {
      const node = typeof op[1] === "number" ? this.entries.get(op[1])?.node : undefined;
      const position = aimed && node ? node.compareDocumentPosition(aimed) : 0;
      if (op[0] === "reset") this.held = [];
      if (op[0] === "head") this.held = this.held.filter((each) => each[0] !== "head");
      const isProgress = skipping && op[0] === "head" && op[1].includes("acp-skip");
      if (isProgress || position === Node.DOCUMENT_POSITION_FOLLOWING) this.held.push(op);
      else this.apply(op);
    }
    const question = this.root.querySelector(".acp-question");
    const label = question?.getAttribute("aria-label") ?? "";
    if (this.announcer.textContent !== label) this.announcer.textContent = label;
    const clock = this.head.querySelector(".acp-clock");
    if (!clock) return;
    const now = performance.now();
    const silent = Math.floor((now - this.heard) / 1000);
    const awaitsTheAgent = clock.matches(".acp-awaits") && !this.body.querySelector(".acp-working");
    let text = ` · ${Math.floor((now - this.started) / 1000)} s`;
    if (question) text += " · waiting for you";
    else if (silent >= SILENCE_SECONDS && awaitsTheAgent) text += ` · silent for ${silent} s`;
    if (clock.textContent !== text) clock.textContent = text;
  }

  /** @param {Op} op */
  apply(op) {
    if (op[0] === "reset") {
      this.entries.clear();
      this.body.replaceChildren();
      return;
    }
    if (op[0] !== "set" && op[0] !== "text" && op[0] !== "more") {
      redraw(this[op[0]], op[1]);
      return;
    }
    if (!this.entries.has(op[1])) foldFinishedSteps(this.body);
    const entry = this.entries.get(op[1]) ?? { node: appendDiv(this.body), base: "" };
    this.entries.set(op[1], entry);
    if (op[0] === "set") {
      redraw(entry.node, op[2]);
      const steps = entry.node.closest("details");
      if (steps && entry.node.querySelector(".acp-question")) steps.open = true;
      return;
    }
    entry.tail ??= appendDiv(entry.node.querySelector(".acp-text") ?? entry.node);
    if (op[0] === "text") {
      const [, , same, added, finished, base] = op;
      const html = entry.base.slice(0, same) + added;
      entry.tail.insertAdjacentHTML("beforebegin", html.slice(0, finished));
      entry.tail.innerHTML = html.slice(finished);
      entry.base = html.slice(finished, finished + base);
      entry.raw = undefined;
      return;
    }
    if (!entry.raw) {
      const last = entry.tail.lastElementChild;
      entry.raw = document.createElement("span");
      entry.raw.className = "acp-raw";
      (last?.matches("p, pre") ? last : entry.tail).append(entry.raw);
    }
    entry.raw.append(op[2]);
    entry.base += op[2].replace(/[&<>"]/g, (sign) => ESCAPED[sign]);
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const fold = target.closest("summary")?.parentElement;
    if (fold) fold.dataset.chosen = "yes";
    // What is typed goes with the answer, so it stays in sight.
    if (fold?.querySelector("[data-question].acp-typed") && fold.matches(".acp-more > [open]")) {
      event.preventDefault();
    }
    const button = target.closest("button");
    // The second half of a double click may have landed on the next question.
    if (!button?.dataset.act || event.detail > 1) return;
    const { act, id = "", value = "" } = button.dataset;
    if (act === "form" && value === "accept" && button.form?.dataset.url) {
      window.open(button.form.dataset.url, "_blank", "noopener,noreferrer");
    }
    const values = button.form ? valuesOf(button.form) : {};
    if (act === "answer") this.model.send({ act, id, value, values: typedFor(this.root, id) });
    else if (act === "form") this.model.send({ act, id, value, values });
    else if (act === "steer") this.model.send({ act, values: { text: String(values.text) } });
    else if (act === "entry") this.model.send({ act, id, value });
    else if (act === "stop" || act === "skip") this.model.send({ act });
    if (act === "steer") button.form?.reset();
    else if (act !== "form") {
      focusTheNotebook(this.root);
      button.parentElement?.querySelectorAll("button").forEach((each) => (each.disabled = true));
    }
  }

  /** @param {Event} event */
  onChange(event) {
    const control = /** @type {HTMLInputElement} */ (event.target);
    if (control.dataset.act !== "set") return;
    const value = control.type === "checkbox" ? control.checked : control.value;
    this.model.send({ act: "set", id: control.dataset.id ?? "", value });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const target = event.target;
    const sends = target instanceof HTMLTextAreaElement && (event.shiftKey || event.ctrlKey || event.metaKey);
    if (event.key === "Escape") focusTheNotebook(this.root);
    if (event.key === "Enter" && (target instanceof HTMLInputElement || sends)) {
      event.preventDefault();
      target.form?.querySelector("button")?.click();
    } else if (event.key === "Enter" && target instanceof HTMLTextAreaElement) {
      event.preventDefault(); // JupyterLab does so too, so the line has to be broken here.
      target.setRangeText("\n", target.selectionStart, target.selectionEnd, "end");
    }
  }
}

export default {
  // Runs even while the cell is off screen, and tells the kernel that buttons will work.
  /** @param {{model: Model}} context */
  initialize({ model }) {
    model.send({ act: "hello" });
  },

  /** @param {{model: Model, el: HTMLElement}} context */
  render({ model, el }) {
    const canvas = new Canvas(model, el);
    /** @param {Patch} patch */
    const receive = (patch) => canvas.receive(patch);
    const timer = setInterval(() => canvas.tick(), 250);
    model.on("msg:custom", receive);
    model.send({ act: "sync" });
    // Without an answer the view would stay empty, even while a question waits.
    let tries = 0;
    const asking = setInterval(() => {
      if (canvas.synced || ++tries > SYNC_TRIES) clearInterval(asking);
      else model.send({ act: "sync" });
    }, SYNC_MS);
    return () => {
      clearInterval(asking);
      clearInterval(timer);
      model.off("msg:custom", receive);
    };
  },
};
