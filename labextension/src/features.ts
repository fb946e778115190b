// Gives a notebook its link to the kernel, and each of its views the features that use it.

import { JupyterFrontEnd } from "@jupyterlab/application";
import { Dialog, Notification, showDialog } from "@jupyterlab/apputils";
import { Cell } from "@jupyterlab/cells";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { NotebookPanel } from "@jupyterlab/notebook";

import { Adoptions } from "./adoption";
import { watchAnswers } from "./answers";
import { Asides } from "./asides";
import { watchOldAnswers } from "./asking-again";
import { Boards } from "./board";
import { Canvases } from "./canvases";
import { CellEdits } from "./cell-edit";
import { watchCellQuestions } from "./cell-questions";
import { cellHandlers, showCell } from "./cells";
import { watchConclusions } from "./conclusions";
import { offerToConnect } from "./connecting";
import { showDetail, watchDetails } from "./details";
import { Editors } from "./editors";
import { Follower } from "./following";
import { watchFooters } from "./footers";
import { Link } from "./link";
import { Notify } from "./messages";
import { keepNote, watchNotes } from "./notes";
import { watchPrompts } from "./prompts";
import { Questions } from "./questions";
import { redrawTurn, reportTurns } from "./redrawing";
import { watchRunningTurns } from "./rescuing";
import { runHandlers } from "./runs";
import { SidePanel } from "./side-panel";
import { watchUnsent } from "./unsent";

/** JupyterLab cuts a longer notification off. */
const NOTIFICATION_CHARACTERS = 140;

function notify({ message, level }: Notify): void {
  const callback = () => void showDialog({ body: message, buttons: [Dialog.okButton()] });
  const actions = message.length > NOTIFICATION_CHARACTERS ? [{ label: "Read all", callback }] : [];
  Notification.emit(message, level, { autoClose: level === "error" || actions.length ? false : 6000, actions });
}

/** What all notebooks share. */
export interface Page {
  app: JupyterFrontEnd;
  manager: IDocumentManager;
  editors: Editors;
  sidePanel: SidePanel;
}

export class Features {
  readonly link: Link;
  readonly asides: Asides;
  readonly canvases: Canvases;
  readonly boards: Boards;
  readonly questions: Questions;
  private views = new Map<NotebookPanel, { edits: CellEdits; follower: Follower }>();

  constructor(
    private page: Page,
    panel: NotebookPanel,
  ) {
    const link = (this.link = new Link(panel));
    this.asides = new Asides(link);
    this.canvases = new Canvases(link);
    this.boards = new Boards(link);
    const adoptions = new Adoptions(link, this.canvases);
    this.questions = new Questions(page.app, link, adoptions, () => page.sidePanel.reveal());
    watchRunningTurns(link, adoptions);
    reportTurns(link);
    const onWork = (id: string) => this.views.get(link.panel)?.follower.noteWork(id);
    link.serve({
      ...cellHandlers(link, onWork),
      ...runHandlers(link, onWork),
      ...page.editors.handlers(),
      ...adoptions.handlers(),
      PatchTurn: ({ turn, patch }) => this.canvases.patch(turn, patch),
      RedrawTurn: (args) => redrawTurn(link.panel, args),
      PatchBoard: ({ patch }) => this.boards.patch(patch),
      KeepNote: ({ id }) => keepNote(link, id),
      ShowCell: ({ id }) => showCell(link.panel, id),
      ShowCompletions: (completions) => this.asides.completed.emit(completions),
      ShowDetail: showDetail,
      Notify: notify,
    });
  }

  attach(panel: NotebookPanel): void {
    const { link, asides, page } = this;
    watchCellQuestions(link, panel);
    const view = { edits: new CellEdits(panel, asides, this.canvases), follower: new Follower(link, panel, asides) };
    this.views.set(panel, view);
    watchAnswers(panel.content.node, () => ({ link, panel }), page.manager, panel);
    watchDetails(panel.node, () => link);
    watchFooters(link, panel);
    watchNotes(link, panel);
    watchOldAnswers(link, panel);
    watchConclusions(panel, (cell) => view.follower.noteConclusion(cell));
    watchUnsent(panel, (text, isTyping) => page.sidePanel.takeText(text, isTyping));
    watchPrompts(panel, {
      onAdded: () => offerToConnect(link),
      fix: (cell, error) => void view.edits.open(cell, `Fix the ${error}.`),
    });
    this.boards.dockIn(panel);
    panel.disposed.connect(() => {
      this.views.delete(panel);
      const [other] = this.views.keys();
      if (other && link.panel === panel) link.panel = other;
    });
  }

  async editCell(panel: NotebookPanel, cell: Cell): Promise<void> {
    await this.views.get(panel)?.edits.open(cell);
  }
}
