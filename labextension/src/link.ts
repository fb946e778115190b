// One notebook's line to its kernel.
//
// The comm has a fixed id and is never opened: a window that loads while a cell runs could not open
// one, and only one connection in a page is given the comms that a kernel opens.

import { PageConfig } from "@jupyterlab/coreutils";
import { NotebookPanel } from "@jupyterlab/notebook";
import { Kernel, KernelMessage } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";

import { COMM, PROTOCOL, Refusal, REPLY_LIMIT, Status } from "./messages";

type Handler = (args: never) => unknown;

interface Incoming {
  protocol: number;
  op: string;
  args: unknown;
  to?: string;
  id?: string;
}

export class Link {
  readonly context: NotebookPanel["context"];
  status: Status | null = null;
  readonly changed = new Signal<Link, void>(this);
  private handlers: Record<string, Handler> = {
    status: (status: Status & { known: string[] }) => {
      if (this.kernel?.status === "restarting") return;
      if (!status.known.includes(this.client)) this.send("hello");
      this.setStatus(status);
    },
    roll: () => ({}), // The kernel's ping.
  };

  /** `panel` is any open view of the notebook. */
  constructor(public panel: NotebookPanel) {
    this.context = panel.context;
    const session = panel.sessionContext;
    session.iopubMessage.connect((_, message) => this.receive(message));
    session.kernelChanged.connect(() => this.look());
    this.context.pathChanged.connect(() => this.status && this.send("hello"));
    session.statusChanged.connect((_, state) => {
      if (["restarting", "autorestarting", "dead"].includes(state)) this.setStatus(null);
    });
    this.look();
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.context.sessionContext.session?.kernel ?? null;
  }

  get client(): string {
    return this.kernel?.clientId ?? "";
  }

  handle(handlers: Record<string, Handler>): void {
    Object.assign(this.handlers, handlers);
  }

  send(act: string, fields: object = {}): void {
    const kernel = this.kernel;
    if (!kernel || kernel.isDisposed || kernel.status === "dead") return;
    const from = {
      client: kernel.clientId,
      path: this.context.path,
      session: this.context.sessionContext.session?.id ?? "",
      root: PageConfig.getOption("serverRoot"),
    };
    const content = { ...fields, act, from, protocol: PROTOCOL };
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

  /** Finds an idle kernel that has our magics loaded. One that runs a turn speaks first. */
  private look(): void {
    this.setStatus(null);
    this.kernel
      ?.requestCommInfo({ target_name: COMM })
      .then(({ content }) => {
        if (content.status === "ok" && COMM in content.comms) this.send("hello");
      })
      .catch(() => undefined); // The kernel was restarted or changed meanwhile.
  }

  private setStatus(status: Status | null): void {
    this.status = status;
    this.changed.emit();
  }

  private receive(message: KernelMessage.IMessage): void {
    if (!KernelMessage.isCommMsgMsg(message) || message.content.comm_id !== COMM) return;
    const incoming = message.content.data as unknown as Incoming;
    if (incoming.protocol === PROTOCOL && (incoming.to ?? this.client) === this.client) {
      void this.serve(incoming);
    }
  }

  private async serve({ op, args, id }: Incoming): Promise<void> {
    try {
      // A page that has just loaded hears from the kernel before it has read the notebook.
      await this.context.ready;
      if (!this.handlers[op]) throw new Refusal(`The extension is too old for "${op}".`);
      const result = (await this.handlers[op](args as never)) ?? {};
      if (JSON.stringify(result).length > REPLY_LIMIT) {
        throw new Refusal("It is too large to fetch from the browser.");
      }
      if (id) this.send("reply", { id, result });
    } catch (error) {
      if (!(error instanceof Refusal)) console.error(error);
      if (id) this.send("reply", { id, error: (error as Error).message });
    }
  }
}
