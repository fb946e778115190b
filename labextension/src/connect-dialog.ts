// Asks which agent to connect to, and how much it may do without asking.

import { Dialog, showDialog } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";

import { Choice } from "./connect-line";
import { element } from "./dom";
import { Link } from "./link";
import { offersRow } from "./offers";

const LEVELS: [allow: string, label: string, hint: string][] = [
  ["", "Ask for everything", "It only reads and adds Markdown cells unasked."],
  [
    "kernel,cells",
    "Run code and cells freely, but ask for commands and files",
    "Its Python can do all that yours can.",
  ],
  ["all", "Allow all", "A rewind cannot take back everything that a command does."],
];

function field(label: string, input: HTMLInputElement, value: string, placeholder: string): HTMLElement {
  Object.assign(input, { type: "text", value, placeholder, spellcheck: false });
  return element("label", "acp-connect-field", label, input);
}

class Body extends Widget implements Dialog.IBodyWidget<Choice> {
  private target = element("input");
  private model = element("input");

  constructor(link: Link, given: Choice, problem: string) {
    super({ node: element("div", "acp-connect") });
    const model = field("Model", this.model, given.model, "anthropic:NAME, openai:NAME or ollama:NAME");
    const install = element("div", "acp-muted");
    const update = () => {
      this.model.required = this.target.value.trim() === "builtin";
      model.hidden = !this.model.required && !this.model.value;
      this.model.dispatchEvent(new Event("input", { bubbles: true })); // The dialog then checks the fields.
    };
    const offers = offersRow(link, (offer) => {
      this.target.value = offer.name;
      this.target.dispatchEvent(new Event("input", { bubbles: true }));
      install.textContent = offer.install && `First run: ${offer.install}`;
      (offer.needs_a_model ? this.model : this.target).focus();
    });
    this.target.required = true;
    this.target.oninput = () => {
      this.model.value = this.target.value === given.target ? given.model : "";
      update();
    };
    const alert = element("div", "acp-notice acp-error", problem);
    alert.setAttribute("role", "alert");
    this.node.append(
      ...(problem ? [alert] : []),
      field("Agent", this.target, given.target, "A name, a command line or a URL"),
      offers,
      install,
      model,
      this.levels(given.allow),
    );
    update();
  }

  private levels(given: string): HTMLElement {
    const isOwn = !LEVELS.some(([allow]) => allow === given);
    const levels = isOwn ? [[given, "Keep the cell's own rules", `--allow ${given}`], ...LEVELS] : LEVELS;
    const rows = levels.map(([allow, label, hint]) => {
      const radio = Object.assign(element("input"), { type: "radio", name: "allow", value: allow });
      radio.checked = allow === given;
      return element("label", "", radio, element("span", "", label, element("span", "acp-muted", hint)));
    });
    return element("fieldset", "", element("legend", "", "What it may do"), ...rows);
  }

  getValue(): Choice {
    const allow = this.node.querySelector<HTMLInputElement>(":checked")?.value ?? "";
    return { target: this.target.value.trim(), model: this.model.value.trim(), allow };
  }
}

/** Undefined if the user cancels. `problem` is why the last choice did not work. */
export async function askForChoice(link: Link, given: Choice, problem: string): Promise<Choice | undefined> {
  const { button, value } = await showDialog<Choice>({
    title: "Connect to an agent",
    body: new Body(link, given, problem),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Connect" })],
    focusNodeSelector: given.target === "builtin" && !given.model ? "[placeholder^=anthropic]" : "input",
  });
  return button.accept && value?.target ? value : undefined;
}
