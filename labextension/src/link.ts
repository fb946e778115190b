// One notebook's connection to its kernel.
//
// The comm has a fixed id and is never opened: a window that loads while a cell runs could not open
// one, and only one connection in a page is given the comms that a kernel opens.

import { PageConfig } from "@jupyterlab/coreutils";
import { NotebookPanel } from "@jupyterlab/notebook";
import { Kernel, KernelMessage } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";

import { closedWindows, noteWhenClosed } from "./closed";
import { COMM, Events, Handlers, HELLO, PROTOCOL, Sender, Status } from "./messages";

/** Refuses a request. The message goes to the agent, or into the report of an undo. */
export class Refusal extends Error {}

/** The server closes a socket that carries more than 10 MB, and a character can take three bytes. */
export const REPLY_LIMIT = 3_000_000;

const INPUTS = ["keydown", "pointerdown"];

/** Every message from the kernel has a handler: either one of these, or the link's own. */
type Served = Omit<Handlers, "Status" | "Ping">;

interface Incoming {
  protocol: number;
  op: keyof Handlers;
  args: never;
  /** The client that is to act, or null for all. */
  to: string | null;
  /** The id to reply with, or null for a command. */
  id: string | null;
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export class Link {
  readonly context: NotebookPanel["context"];
  status: Status | null = null;
  readonly changed = new Signal<Link, void>(this);
  private handlers?: Handlers;

  /** `panel` is any open view of the notebook. */
  constructor(public panel: NotebookPanel) {
    this.context = panel.context;
  }

  /** Begins to talk to the kernel. */
  serve(served: Served): void {
    this.handlers = { ...served, Status: (status) => this.onStatus(status), Ping() {} };
    const session = this.panel.sessionContext;
    session.iopubMessage.connect((_, message) => this.receive(message));
    session.kernelChanged.connect(() => this.look());
    this.context.pathChanged.connect(() => this.status && this.send("Hello", {}));
    session.statusChanged.connect((_, state) => {
      if (["restarting", "autorestarting", "dead"].includes(state)) this.setStatus(null);
    });
    noteWhenClosed(session);
    const onInput = () => this.noteUse();
    for (const type of INPUTS) window.addEventListener(type, onInput, true);
    session.disposed.connect(() => INPUTS.forEach((type) => window.removeEventListener(type, onInput, true)));
    this.look();
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.context.sessionContext.session?.kernel ?? null;
  }

  get client(): string {
    return this.kernel?.clientId ?? "";
  }

  send<Op extends keyof Events>(op: Op, args: Events[Op]): void {
    const kernel = this.kernel;
    if (!kernel || kernel.isDisposed || kernel.status === "dead") return;
    const content = this.envelope(op, args);
    const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<"shell">>({
      msgType: "comm_msg",
      channel: "shell",
      session: kernel.clientId,
      username: kernel.username,
      content: { comm_id: COMM, data: { method: "custom", content } },
    });
    // No status follows a message that is taken while a cell runs, so its future would never end.
    kernel.sendShellMessage(message, false).dispose();
  }

  private envelope<Op extends keyof Events>(op: Op, args: Events[Op]) {
    const from: Sender = {
      client: this.client,
      path: this.context.path,
      session: this.context.sessionContext.session?.id ?? "",
      root: PageConfig.getOption("serverRoot"),
      closed: closedWindows(this.kernel?.id ?? ""),
    };
    return { protocol: PROTOCOL, op, args, from } as KernelMessage.ICommMsgMsg["content"]["data"];
  }

  /** Introduces this window to a new connection's kernel. */
  private look(): void {
    this.setStatus(null);
    const kernel = this.kernel;
    if (!kernel) return;
    // A cell's own request tells the kernel that we are here, however busy the page is afterwards.
    // JupyterLab has no hook for a request's metadata.
    const execute = kernel.requestExecute.bind(kernel);
    kernel.requestExecute = (content, disposeOnDone, metadata) =>
      execute(content, disposeOnDone, { ...metadata, [HELLO]: this.envelope("Hello", {}) });
    // This finds an idle kernel that has our magics loaded. One that runs a turn speaks first.
    kernel
      .requestCommInfo({ target_name: COMM })
      .then(({ content }) => {
        if (content.status === "ok" && COMM in content.comms) this.send("Hello", {});
      })
      .catch(() => undefined); // The kernel was restarted or changed meanwhile.
  }

  private noteUse(): void {
    if (!this.status || this.status.in_use === this.client || !this.panel.isVisible) return;
    this.status.in_use = this.client;
    this.send("Used", {});
  }

  private onStatus(status: Status): void {
    if (this.kernel?.status === "restarting") return;
    if (!status.known.includes(this.client)) this.send("Hello", {});
    this.setStatus(status);
  }

  private setStatus(status: Status | null): void {
    this.status = status;
    this.changed.emit();
  }

  private receive(message: KernelMessage.IMessage): void {
    if (!KernelMessage.isCommMsgMsg(message) || message.content.comm_id !== COMM) return;
    const incoming = message.content.data as unknown as Incoming;
    if (incoming.protocol === PROTOCOL && (incoming.to ?? this.client) === this.client) {
      void this.handle(incoming);
    }
  }

  private async handle({ op, args, id }: Incoming): Promise<void> {
    try {
      // A page that has just loaded hears from the kernel before it has read the notebook.
      await this.context.ready;
      const result = (await this.handlers?.[op](args)) ?? null;
      if (JSON.stringify(result).length > REPLY_LIMIT) {
        throw new Refusal("It is too large to fetch from the browser.");
      }
      if (id) this.send("Replied", { id, result, error: null });
    } catch (error) {
      if (!(error instanceof Refusal)) console.error(error);
      if (id) this.send("Replied", { id, result: null, error: messageOf(error) });
    }
  }
}
