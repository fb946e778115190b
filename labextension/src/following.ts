// Keeps the cell that an agent works on in sight, until the user scrolls or works on something.

import { Cell } from "@jupyterlab/cells";
import { NotebookActions, NotebookPanel } from "@jupyterlab/notebook";

import { Asides } from "./asides";
import { findCell, scrollTo } from "./cells";
import { Link } from "./link";
import { scrollNeeded } from "./placing";

/** An outside agent's new work is followed if the user has left the notebook alone for this long. */
const AWAY_MS = 5000;
/** A turn's last figure and its conclusion are drawn a moment after it has ended. */
const LINGER_MS = 2000;
/** The notebook measures its cells late, and meanwhile scrolls by their old sizes. */
const SETTLING_FRAMES = 30;
const OURS = ".acp, .acp-in-cell, .acp-board";
const MODIFIERS = ["Shift", "Control", "Alt", "Meta"];

export class Follower {
  private isFollowing = true;
  private lastInput = -Infinity;
  private target?: Cell;
  private sizing = new ResizeObserver(() => this.scroll());
  private seen = { entry: "", questions: new Set<string>() };
  private framesLeft = 0;
  private lingering?: ReturnType<typeof setTimeout>;

  constructor(
    private link: Link,
    private panel: NotebookPanel,
    asides: Asides,
  ) {
    for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
      panel.node.addEventListener(type, (event) => this.onInput(event), { capture: true, passive: true });
    }
    panel.node.addEventListener("click", ({ target }) => {
      if ((target as Element).closest(".acp-question button")) this.resume();
    });
    NotebookActions.executionScheduled.connect((_, { notebook }) => notebook === panel.content && this.resume(), panel);
    // The table of contents, a search and a command all scroll by going to a cell.
    panel.content.activeCellChanged.connect(() => this.aimAt(undefined));
    asides.asked.connect(() => this.resume(), panel);
    link.changed.connect(() => this.onStatus(), panel);
    panel.disposed.connect(() => this.aimAt(undefined));
  }

  private get isWorking(): boolean {
    return Boolean(this.link.status?.turns.length || this.link.status?.sharing?.state);
  }

  /** Hears that the kernel has changed or run a cell, as a rewind does too. */
  noteWork(id: string): void {
    if (this.isWorking) this.follow(findCell(this.panel, id));
  }

  /** Goes on to a turn's conclusion, if its cells were followed. */
  noteConclusion(cell: Cell): void {
    if (this.target) this.follow(cell);
  }

  private resume(): void {
    this.isFollowing = true;
    this.aimAt(undefined);
  }

  private onInput(event: Event): void {
    const scrolls = event.type === "wheel" || event.type === "touchmove";
    if (!scrolls && (event.target as Element).closest(OURS)) return this.aimAt(undefined);
    if (MODIFIERS.includes((event as KeyboardEvent).key)) return;
    this.isFollowing = false;
    this.lastInput = performance.now();
    this.aimAt(undefined);
  }

  private onStatus(): void {
    const { turns = [], sharing = null } = this.link.status ?? {};
    const entry = sharing?.entry ?? "";
    if (entry !== this.seen.entry && performance.now() - this.lastInput > AWAY_MS) this.resume();
    const asking = [...turns, { cell: "", question: sharing?.question, window: this.link.client }];
    for (const { cell, question, window } of asking) {
      if (!question || this.seen.questions.has(question.id) || window !== this.link.client) continue;
      this.follow(findCell(this.panel, question.cell?.id ?? cell));
    }
    this.seen = { entry, questions: new Set(asking.map(({ question }) => question?.id ?? "")) };
    clearTimeout(this.lingering);
    if (!this.isWorking) this.lingering = setTimeout(() => this.aimAt(undefined), LINGER_MS);
  }

  private follow(cell: Cell | undefined): void {
    if (!cell || !this.isFollowing || !this.panel.isVisible) return;
    this.aimAt(cell);
    if (cell.inViewport) this.scroll();
    else void scrollTo(this.panel, cell, "end").then(() => this.scroll());
  }

  private aimAt(cell: Cell | undefined): void {
    this.target = cell;
    this.sizing.disconnect();
    if (cell) this.sizing.observe(cell.node);
  }

  private scroll(): void {
    const step = () => {
      this.scrollOnce();
      if (--this.framesLeft) requestAnimationFrame(step);
    };
    const isUnderWay = this.framesLeft > 0;
    this.framesLeft = SETTLING_FRAMES;
    if (!isUnderWay) step();
  }

  private scrollOnce(): void {
    const node = this.target?.node;
    if (!node?.isConnected || this.panel.isDisposed) return;
    const outer = this.panel.content.outerNode;
    const question = Array.from(node.querySelectorAll(".acp-question")).find((each) => each.checkVisibility());
    const wanted = question?.closest(".acp-at-cell, .acp-tool") ?? node;
    const needed = scrollNeeded(wanted.getBoundingClientRect(), outer.getBoundingClientRect());
    if (Math.abs(needed) >= 1) outer.scrollTop += needed;
  }
}
