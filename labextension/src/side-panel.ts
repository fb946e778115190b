// The side panel: the current notebook's history and running asides, and a box to ask its agent.

import { JupyterFrontEnd } from "@jupyterlab/application";
import { PathExt } from "@jupyterlab/coreutils";
import { Message } from "@lumino/messaging";
import { Widget } from "@lumino/widgets";

import { AskBox } from "./ask-box";
import { showCell } from "./cells";
import { COMMANDS, promptIcon } from "./commands";
import { connect } from "./connecting";
import { button, element } from "./dom";
import { HistoryList, Source } from "./history-list";
import { offersRow } from "./offers";

const NO_NOTEBOOK = "Open a Python notebook to work with an agent.";
const SHARE_HINT = "Let an agent in a terminal or an editor use this kernel";

export class SidePanel extends Widget {
  private heading = element("h2");
  private scroller = element("div", "acp-panel-list");
  private content = element("div");
  private start = element("div", "acp-panel-start");
  private box: AskBox;
  private lists = new WeakMap<Source, HistoryList>();
  private list?: HistoryList;
  private source?: Source;
  /** What was typed for each of the other notebooks. */
  private drafts = new WeakMap<Source, string>();
  /** What `start` was drawn for. */
  private offeredTo?: object | null;
  private isAtTheEnd = true;

  constructor(
    private app: JupyterFrontEnd,
    private current: () => Source | undefined,
  ) {
    super({ node: element("div", "acp-panel") });
    this.id = "acp-notebook-panel";
    this.title.icon = promptIcon;
    this.title.caption = "Agent";
    Object.assign(this.node, { role: "region", ariaLabel: "Agent" });
    this.box = new AskBox({
      label: "Ask the agent",
      asides: () => current()?.asides,
      submit: (text) => this.ask(text),
      onKey: (event) => this.onBoxKey(event),
    });
    this.box.input.placeholder = "Ask. @ adds a variable or a file.";
    this.scroller.append(element("div", "", this.content, this.start));
    this.node.append(this.heading, this.scroller, this.box.node);
    this.node.addEventListener("keydown", ({ key }) => key === "Escape" && this.leave());
    this.node.onclick = (event) => this.onClick(event);
    this.stayAtTheEnd();
  }

  /** Takes text that the user was typing elsewhere. */
  takeText(text: string, isTyping: boolean): void {
    const focused = document.activeElement as HTMLElement | null;
    this.reveal();
    this.box.append(text);
    if (!isTyping) setTimeout(() => focused?.focus({ preventScroll: true }));
  }

  reveal(): void {
    this.app.shell.activateById(this.id);
    this.box.input.focus();
  }

  refresh(): void {
    const source = this.current();
    if (source !== this.source) {
      const typed = this.box.swap((source && this.drafts.get(source)) ?? "");
      if (this.source) this.drafts.set(this.source, typed);
      this.source = source;
    }
    const list = source && this.isVisible ? this.listOf(source) : undefined;
    if (list !== this.list) {
      this.list?.hide();
      this.list = list;
      this.content.replaceChildren(...(list ? [list.node] : []));
      this.isAtTheEnd = true;
    }
    list?.show();
    this.heading.textContent = source ? PathExt.basename(source.asides.link.context.path) : "Agent";
    this.box.node.hidden = !source;
    this.offer(source);
  }

  private listOf(source: Source): HistoryList {
    const list = this.lists.get(source) ?? new HistoryList(source);
    this.lists.set(source, list);
    return list;
  }

  /** With no agent connected, it offers the ways to get one. */
  private offer(source: Source | undefined): void {
    const link = source?.asides.link;
    const needsOne = link && this.isVisible && !link.status?.agent;
    const offeredTo = needsOne ? link.kernel : link;
    this.start.classList.toggle("acp-is-shared", Boolean(link?.status?.sharing?.is_open));
    if (offeredTo === this.offeredTo && link) return;
    this.offeredTo = offeredTo;
    if (!needsOne) return this.start.replaceChildren(link ? "" : NO_NOTEBOOK);
    const share = button("Share the kernel", SHARE_HINT, () => void this.app.commands.execute(COMMANDS.share));
    this.start.replaceChildren(
      element("p", "", "No agent is connected. Choose one:"),
      offersRow(link, ({ name }) => void connect(link, name)),
      element("div", "acp-offers", button("Another agent…", "By its command line or URL", () => void connect(link))),
      element("div", "acp-share", element("p", "", "Or keep the agent that you have open elsewhere:"), share),
    );
  }

  private async ask(text: string): Promise<boolean> {
    this.isAtTheEnd = true;
    return (await this.current()?.asides.ask(text)) ?? false;
  }

  private onBoxKey({ key, shiftKey }: KeyboardEvent): boolean {
    const { input } = this.box;
    if (key !== "Enter" || !shiftKey || input.readOnly) return false;
    input.setRangeText("\n", input.selectionStart, input.selectionEnd, "end");
    input.dispatchEvent(new Event("input"));
    return true;
  }

  private leave(): void {
    const panel = this.current()?.asides.link.panel;
    if (panel) this.app.shell.activateById(panel.id);
  }

  private onClick({ target, detail }: MouseEvent): void {
    const clicked = (target as Element).closest<HTMLElement>("button, summary");
    const link = this.current()?.asides.link;
    // What the click unfolds must not scroll away from under the pointer.
    if (clicked?.closest("[data-entry]")) this.isAtTheEnd = false;
    if (link && clicked?.dataset.cell) void showCell(link.panel, clicked.dataset.cell);
    else if (clicked?.dataset.act === "entry") this.list?.returnTo(clicked.dataset.id ?? "", { focus: !detail });
    else if (clicked?.dataset.act && !detail) this.box.input.focus();
  }

  /** The list grows at its end, which stays in sight unless the user has scrolled up. */
  private stayAtTheEnd(): void {
    const { scroller } = this;
    let top = 0;
    scroller.onscroll = () => {
      const gap = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
      if (gap < 8 || scroller.scrollTop < top) this.isAtTheEnd = gap < 8;
      top = scroller.scrollTop;
    };
    const sizing = new ResizeObserver(() => this.isAtTheEnd && scroller.scrollTo(0, scroller.scrollHeight));
    [scroller, scroller.children[0]].forEach((each) => sizing.observe(each));
  }

  protected onActivateRequest(): void {
    this.box.input.focus();
  }

  processMessage(message: Message): void {
    super.processMessage(message);
    if (["after-show", "after-hide", "after-attach"].includes(message.type)) this.refresh();
  }
}
