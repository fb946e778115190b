// Asks the kernel which agents are installed. It works before the magics have been loaded.

import { button, element } from "./dom";
import { Link } from "./link";
import { Offer } from "./messages";

const MODULE = '__import__("acp_notebook.agents.installed", fromlist=["offers"])';
const EXPRESSION = `__import__("IPython").display.JSON(${MODULE}.offers())`;
const MISSING = "This kernel's environment lacks acp-notebook. Install it there, and restart the kernel.";
const LABELS: Record<string, string> = { builtin: "Built-in agent", demo: "Demo" };
const HINTS: Record<string, string> = {
  builtin: "It needs only an API key or a local model",
  demo: "It follows a script, and needs no key",
};

interface Value {
  ename?: string;
  data?: { "application/json"?: Offer[] };
}

async function offersOf(link: Link, tries = 3): Promise<Offer[]> {
  const content = { code: "", silent: true, stop_on_error: false, user_expressions: { offers: EXPRESSION } };
  const reply = (await link.kernel?.requestExecute(content).done.catch(() => undefined))?.content;
  // A restart drops the request, and so does a cell that fails ahead of it.
  if (reply?.status !== "ok" && tries > 1) return offersOf(link, tries - 1);
  const value = reply?.status === "ok" ? (reply.user_expressions.offers as Value) : {};
  const offers = value.data?.["application/json"];
  if (offers) return offers;
  throw new Error(value.ename === "ModuleNotFoundError" ? MISSING : "The kernel did not say which agents it has.");
}

/** A row that gets a button for each agent, once the kernel has answered. */
export function offersRow(link: Link, choose: (offer: Offer) => void): HTMLElement {
  const row = element("div", "acp-offers", element("span", "acp-muted", "Looking for installed agents…"));
  offersOf(link).then(
    (offers) => {
      const buttons = offers.map((offer) =>
        button(LABELS[offer.name] ?? offer.name, HINTS[offer.name] ?? "", () => choose(offer)),
      );
      row.replaceChildren(...buttons);
    },
    (error: Error) => row.replaceChildren(element("span", "acp-muted", error.message)),
  );
  return row;
}
