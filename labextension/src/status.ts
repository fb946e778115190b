// The status bar's item: the agent, its model, its state and its use of context, with a menu.

import { JupyterFrontEnd } from "@jupyterlab/application";
import { MenuSvg } from "@jupyterlab/ui-components";
import { Menu, Widget } from "@lumino/widgets";

import { COMMANDS, promptIcon, SET_OPTION } from "./commands";
import { element } from "./dom";
import { Link } from "./link";
import { Setting } from "./messages";

export class StatusItem extends Widget {
  private text = element("span", "acp-statusbar-text");
  private shown = "";

  constructor(
    private app: JupyterFrontEnd,
    private current: () => Link | undefined,
  ) {
    super({ node: document.createElement("button") });
    this.addClass("acp-statusbar");
    this.node.setAttribute("aria-haspopup", "menu");
    this.node.append(promptIcon.element({ tag: "span", width: "14px" }), this.text);
    this.node.onclick = () => this.openMenu();
    this.refresh();
  }

  refresh(): void {
    const status = this.current()?.status;
    const agent = status?.agent;
    const sharing = status?.sharing;
    this.toggleClass("acp-waiting", Boolean(sharing?.question || status?.turns.some((turn) => turn.question)));
    const used = agent?.context == null ? "" : `context ${Math.round(agent.context * 100)}%`;
    const shared = sharing?.state ? `Shared · ${sharing.agent} · ${sharing.state}` : "Shared";
    const parts = agent ? [agent.title, agent.model, agent.state, used] : [];
    if (sharing?.is_open) parts.push(shared);
    if (!parts.length) parts.push("No agent");
    const all = parts.filter(Boolean).join(" · ");
    if (all === this.shown) return;
    this.node.title = this.shown = all;
    const spans = parts.map((part, index) =>
      element("span", index % 2 ? "acp-statusbar-detail" : "", part && index ? ` · ${part}` : part),
    );
    this.text.replaceChildren(...spans);
  }

  private optionItem({ id: key, name, value, choices }: Setting): Menu.IItemOptions {
    if (typeof value === "boolean") {
      return { command: SET_OPTION, args: { key, value: !value, label: name, chosen: value } };
    }
    const submenu = new MenuSvg({ commands: this.app.commands });
    submenu.title.label = name;
    for (const [choice, label] of Object.entries(choices)) {
      const args = { key, value: choice, label, chosen: choice === value };
      submenu.addItem({ command: SET_OPTION, args });
    }
    return { type: "submenu", submenu };
  }

  private openMenu(): void {
    const menu = new MenuSvg({ commands: this.app.commands });
    const status = this.current()?.status;
    const settings = status?.agent?.settings ?? [];
    const items: Menu.IItemOptions[] = [
      { command: COMMANDS.panel },
      { command: COMMANDS.connect },
      { command: status?.sharing?.is_open ? COMMANDS.stopSharing : COMMANDS.share },
      ...(status?.sharing?.entry ? [{ command: COMMANDS.board }] : []),
      { type: "separator" },
      ...settings.map((setting) => this.optionItem(setting)),
      { type: "separator" },
      { command: COMMANDS.stop },
      { command: COMMANDS.restart },
    ];
    items.forEach((item) => menu.addItem(item));
    // A menu closes before it runs the chosen command.
    menu.aboutToClose.connect(() =>
      setTimeout(() => [menu, ...items.map((item) => item.submenu)].forEach((m) => m?.dispose())),
    );
    const box = this.node.getBoundingClientRect();
    menu.open(box.left, box.top > innerHeight / 2 ? box.top : box.bottom);
  }
}
