// Starts the turns that have no prompt cell: a question in the side panel, or an edit of a cell.

import { UUID } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";

import { connect } from "./connecting";
import { Link } from "./link";
import { ShowCompletions, TurnStatus } from "./messages";

export class Asides {
  readonly asked = new Signal<Asides, void>(this);
  readonly completed = new Signal<Asides, ShowCompletions>(this);

  constructor(readonly link: Link) {}

  get running(): TurnStatus[] {
    return this.link.status?.turns.filter((turn) => turn.is_aside) ?? [];
  }

  /** Offers to connect if need be. Says whether the kernel has taken the text. */
  async ask(text: string, cell = "", selection = ""): Promise<boolean> {
    const { link } = this;
    if (!link.status?.agent && !(await connect(link))) return false;
    const id = UUID.uuid4();
    link.send("AsideAsked", { id, text, cell, selection });
    this.asked.emit();
    return new Promise((resolve) => {
      const check = () => {
        const hasBegun = this.running.some((turn) => turn.id === id);
        if (!hasBegun && link.status?.agent) return;
        link.changed.disconnect(check);
        resolve(hasBegun);
      };
      link.changed.connect(check);
    });
  }
}
