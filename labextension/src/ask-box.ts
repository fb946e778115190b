// A box in which to type a prompt, with completion after `@`.

import { UUID } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";

import { Asides } from "./asides";
import { canBeCompleted, completed, worthOffering } from "./completing";
import { button, element } from "./dom";
import { ShowCompletions } from "./messages";

interface Options {
  label: string;
  asides(): Asides | undefined;
  /** Says whether the text was taken. If not, it stays in the box. */
  submit(text: string): Promise<boolean>;
  /** Gets each key that the completions do not need, and says whether it has used it. */
  onKey(event: KeyboardEvent): boolean;
}

export class AskBox {
  readonly input = element("textarea");
  private list = element("ul", "acp-completions");
  readonly node = element("div", "acp-ask-box", this.input, this.list);
  private offered?: ShowCompletions;
  private chosen = 0;

  constructor(private options: Options) {
    const { input, list } = this;
    this.node.append(button("Send", "Enter", () => void this.submit()));
    this.node.dataset.lmSuppressShortcuts = "true";
    input.rows = 1;
    input.ariaLabel = options.label;
    input.ariaAutoComplete = "list";
    input.oninput = () => this.onInput();
    input.onblur = input.onclick = () => this.offer();
    input.onkeydown = (event) => {
      if (event.isComposing || !(this.onListKey(event) || options.onKey(event) || this.onEnter(event))) return;
      event.preventDefault();
      event.stopPropagation();
    };
    list.id = UUID.uuid4();
    list.role = "listbox";
    list.onmousedown = (event) => event.preventDefault();
    input.setAttribute("aria-controls", list.id);
    this.offer();
  }

  /** Adds to what is typed already. */
  append(text: string): void {
    if (!text) return;
    this.input.value = [this.input.value, text].filter(Boolean).join("\n");
    this.fit();
  }

  /** Returns the text that it replaces. */
  swap(text: string): string {
    const { value } = this.input;
    this.input.value = text;
    this.fit();
    return value;
  }

  dispose(): void {
    Signal.clearData(this);
  }

  async submit(): Promise<void> {
    const { input } = this;
    const text = input.value.trim();
    if (!text || input.readOnly) return;
    this.offer();
    input.readOnly = true;
    try {
      if (await this.options.submit(text)) input.value = "";
    } finally {
      input.readOnly = false;
      this.fit();
    }
  }

  private get before(): string {
    return this.input.value.slice(0, this.input.selectionStart);
  }

  private fit(): void {
    const { input } = this;
    input.style.height = "";
    if (input.value && input.scrollHeight) input.style.height = `${input.scrollHeight + 2}px`;
  }

  private onInput(): void {
    this.fit();
    this.offer();
    const asides = this.options.asides();
    if (!asides?.link.status || !canBeCompleted(this.before)) return;
    asides.completed.connect(this.onCompletions, this);
    asides.link.send("MentionTyped", { text: this.before });
  }

  private onCompletions(_: Asides, { text, fragment, options }: ShowCompletions): void {
    if (text !== this.before || document.activeElement !== this.input || this.input.readOnly) return;
    this.offer({ text, fragment, options: worthOffering(fragment, options) });
  }

  /** With no argument, it closes the list. */
  private offer(offered?: ShowCompletions, chosen = 0): void {
    this.offered = offered?.options.length ? offered : undefined;
    this.chosen = chosen;
    const items = (offered?.options ?? []).map((option, index) => {
      const item = element("li", "", option);
      Object.assign(item, { id: `${this.list.id}-${index}`, role: "option", ariaSelected: `${index === chosen}` });
      item.onclick = () => this.take(index);
      return item;
    });
    this.list.replaceChildren(...items);
    this.list.hidden = !items.length;
    this.input.setAttribute("aria-activedescendant", items[chosen]?.id ?? "");
    items[chosen]?.scrollIntoView({ block: "nearest" });
  }

  private take(index: number): void {
    const { input, offered } = this;
    if (offered?.text !== this.before) return this.offer();
    const after = input.value.slice(input.selectionStart);
    const { text, cursor } = completed(offered.text, after, offered.fragment, offered.options[index]);
    input.value = text;
    input.setSelectionRange(cursor, cursor);
    this.onInput(); // A folder has more to offer.
  }

  private onListKey({ key, shiftKey }: KeyboardEvent): boolean {
    if (!this.offered || shiftKey) return false;
    const count = this.offered.options.length;
    const step = { ArrowDown: 1, ArrowUp: count - 1 }[key];
    if (step !== undefined) this.offer(this.offered, (this.chosen + step) % count);
    else if (key === "Enter" || key === "Tab") this.take(this.chosen);
    else if (key === "Escape") this.offer();
    else return false;
    return true;
  }

  private onEnter({ key }: KeyboardEvent): boolean {
    if (key === "Enter") void this.submit();
    return key === "Enter";
  }
}
