// Leads the user to an open question, and raises a notification while one is out of sight.

import { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";

import { Adoptions } from "./adoption";
import { findCell, revealCell } from "./cells";
import { Link } from "./link";
import { TurnStatus } from "./messages";

/** The kernel tells of a question a moment before its buttons are drawn. */
const DRAWING_MS = 700;
const SCROLLERS = ".jp-WindowedPanel-outer, .acp-panel-list, .acp-board";

/** The first button of each place that shows the question. That at its cell comes first. */
function buttonsOf(id: string): HTMLElement[] {
  const all = document.querySelectorAll<HTMLElement>(`.acp-question button:first-of-type[data-id="${id}"]`);
  const isAtCell = (each: Element) => Number(Boolean(each.closest(".acp-at-cell")));
  return Array.from(all)
    .filter((each) => each.checkVisibility())
    .sort((one, other) => isAtCell(other) - isAtCell(one));
}

function isInSight(button: HTMLElement): boolean {
  const [box, view] = [button, button.closest(SCROLLERS) ?? button].map((each) => each.getBoundingClientRect());
  const middle = box.top + box.height / 2;
  return middle > view.top && middle < Math.min(view.bottom, innerHeight);
}

export class Questions {
  private open = new Map<string, { since: number; notification?: string }>();
  private outside?: string;

  constructor(
    private app: JupyterFrontEnd,
    private link: Link,
    private adoptions: Adoptions,
    private showPanel: () => void,
  ) {
    // The kernel repeats its status every second of a turn, and that drives the checks.
    link.changed.connect(() => this.check(link.status?.turns ?? []));
    link.context.disposed.connect(() => this.check([]));
  }

  /** Puts the focus on an open question's first button, or else in the box that adds to the turn. */
  async focus(): Promise<void> {
    const { panel, status } = this.link;
    const turn = status?.turns.find((each) => each.question) ?? status?.turns[0];
    const question = turn?.question ?? status?.sharing?.question;
    if (turn && (turn.question || !question)) await this.reveal(turn);
    const find = () =>
      question ? buttonsOf(question.id)[0] : panel.node.querySelector<HTMLElement>(".acp-steer input, .acp-edit textarea");
    // An output that was collapsed or out of sight is drawn over the next few frames.
    for (let frames = 0; frames < 60 && !find(); frames++) await new Promise(requestAnimationFrame);
    find()?.focus();
  }

  private async reveal(turn: TurnStatus): Promise<void> {
    const { panel } = this.link;
    const own = this.adoptions.cellOf(turn.id) ?? findCell(panel, turn.cell);
    const cell = findCell(panel, turn.question?.cell?.id ?? "") ?? own;
    this.app.shell.activateById(panel.id);
    await new Promise(requestAnimationFrame);
    if (cell) await revealCell(panel, cell, "end");
    else if (turn.is_aside) this.showPanel();
    if (turn.question) buttonsOf(turn.question.id)[0]?.scrollIntoView({ block: "nearest" });
  }

  private check(turns: TurnStatus[]): void {
    const { open, link } = this;
    for (const [id, { notification }] of open) {
      if (turns.some((turn) => turn.question?.id === id)) continue;
      if (notification) Notification.dismiss(notification);
      open.delete(id);
    }
    for (const turn of turns) {
      const window = turn.is_aside ? link.status?.in_use : turn.window;
      if (!turn.question || window !== link.client) continue;
      const entry = open.get(turn.question.id) ?? { since: Date.now() };
      open.set(turn.question.id, entry);
      if (buttonsOf(turn.question.id).some(isInSight)) {
        if (entry.notification) Notification.dismiss(entry.notification);
        entry.notification = undefined;
        entry.since = Date.now();
      } else if (!entry.notification && Date.now() - entry.since > DRAWING_MS) {
        entry.notification = notify(turn.agent, turn.question.title, () => void this.reveal(turn));
      }
    }
    this.checkOutside();
  }

  /** The question of an outside agent is on the board, which is in sight whenever its notebook is. */
  private checkOutside(): void {
    const { panel, status } = this.link;
    const { agent = "", question } = status?.sharing ?? {};
    if (question && !panel.isDisposed && !panel.isVisible) {
      this.outside ??= notify(agent, question.title, () => this.app.shell.activateById(panel.id));
    } else if (this.outside) {
      Notification.dismiss(this.outside);
      this.outside = undefined;
    }
  }
}

function notify(agent: string, title: string, callback: () => void): string {
  const actions = [{ label: "Show", callback }];
  return Notification.info(`${agent} is waiting for you: ${title}`, { autoClose: false, actions });
}
