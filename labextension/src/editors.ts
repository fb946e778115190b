// Gives the kernel the text of open files, and brings them up to date after a write.

import { IDocumentManager } from "@jupyterlab/docmanager";
import { DocumentRegistry } from "@jupyterlab/docregistry";
import { Contents } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";

import { Refusal, REPLY_LIMIT } from "./link";
import { Document, Handlers, UpdateDocument } from "./messages";
import { replaceText } from "./text";

type Context = DocumentRegistry.Context;

export class Editors {
  /** Each open document, with its text as it was last loaded or saved. */
  private saved = new Map<Context, string>();

  constructor(private manager: IDocumentManager) {}

  /** Call for every document widget. */
  async watch(widget: Widget): Promise<void> {
    const context = this.manager.contextForWidget(widget);
    await context?.ready;
    if (!context || context.isDisposed || this.saved.has(context)) return;
    const isText = context.contentsModel?.format === "text";
    if (!isText && context.contentsModel?.type !== "notebook") return;
    const note = () => this.saved.set(context, isText ? context.model.toString() : "");
    note();
    context.model.stateChanged.connect((_, { name, newValue }) => {
      if (name === "dirty" && !newValue && !context.isDisposed) note();
    });
    context.disposed.connect(() => this.saved.delete(context));
  }

  handlers() {
    return {
      ListDocuments: () => Array.from(this.saved.keys(), (context) => context.path),
      ReadDocument: ({ path }) => this.read(this.find(path)),
      UpdateDocument: (args) => this.update(this.find(args.path), args),
      IsDocumentOutdated: ({ path }) => this.isOutdated(this.find(path)),
      ReloadDocument: async ({ path }) => {
        if (!this.find(path).model.dirty) await this.find(path).revert();
      },
    } satisfies Partial<Handlers>;
  }

  private find(path: string): Context {
    const context = Array.from(this.saved.keys()).find((each) => each.path === path);
    if (!context) throw new Refusal(`${path} has been closed.`);
    return context;
  }

  private read(context: Context): Document {
    const { model } = context;
    if (context.contentsModel?.type === "notebook") {
      const text = model.dirty ? JSON.stringify(model.toJSON(), null, 1) + "\n" : "";
      return { reloads: true, dirty: model.dirty, text, saved: "" };
    }
    const text = model.toString();
    if (!model.dirty && text.length > REPLY_LIMIT / 4) {
      return { reloads: true, dirty: false, text: "", saved: "" };
    }
    return { reloads: false, dirty: model.dirty, text, saved: this.saved.get(context) ?? "" };
  }

  private async isOutdated(context: Context): Promise<boolean> {
    const contents = this.manager.services.contents;
    const file = await contents.get(context.path, { content: false, hash: true });
    const known = context.contentsModel;
    const field = file.hash && known?.hash ? "hash" : "last_modified";
    return file[field] !== known?.[field];
  }

  private async update(context: Context, { old, text, saved }: UpdateDocument): Promise<boolean> {
    const contents = this.manager.services.contents;
    const file = await contents.get(context.path, { content: false, hash: true });
    const model = context.model as DocumentRegistry.ICodeModel;
    if (model.toString() !== old) return false;
    replaceText(model.sharedModel, text);
    model.dirty = text !== saved;
    this.saved.set(context, saved);
    // The only public way to accept a file's new hash is `revert`, which drops unsaved text.
    const inner = context as { _updateContentsModel?(model: Contents.IModel): void };
    inner._updateContentsModel?.({ ...file, format: "text" });
    return true;
  }
}
