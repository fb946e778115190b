// Shows a proposed source as a diff, in an editor of its own.
//
// The cell's model is not touched, so no run, save or collaborator can get what is not approved.

import { getChunks, unifiedMergeView } from "@codemirror/merge";
import { EditorView, ViewUpdate } from "@codemirror/view";
import { Cell } from "@jupyterlab/cells";
import { CodeEditor } from "@jupyterlab/codeeditor";

import { button, element } from "./dom";
import { Diff } from "./messages";

/**
 * Draws into `host`, and returns the function that ends that.
 *
 * `onChoice` hears of each hunk that is accepted or rejected: the source that is left, and how many
 * hunks are still open.
 */
export function showDiff(
  cell: Cell,
  host: HTMLElement,
  diff: Diff,
  onChoice: (source: string, open: number) => void,
): () => void {
  const model = new CodeEditor.Model({ mimeType: cell.model.mimeType });
  model.sharedModel.setSource(diff.new);
  const mergeControls = (type: "accept" | "reject", act: (event: MouseEvent) => void) => {
    const label = type === "accept" ? "Accept" : "Reject";
    const made = button(label, "", () => act(new MouseEvent("click")));
    made.ariaLabel = `${label} this change`;
    return made;
  };
  const onUpdate = ({ transactions, state }: ViewUpdate) => {
    if (!transactions.some((each) => each.isUserEvent("accept") || each.isUserEvent("revert"))) return;
    onChoice(state.doc.toString(), getChunks(state)?.chunks.length ?? 0);
  };
  const editor = cell.contentFactory.editorFactory({
    host: host.appendChild(element("div")),
    model,
    config: { readOnly: true, lineWrap: true, lineNumbers: false, highlightActiveLine: false, matchBrackets: false },
    extensions: [
      unifiedMergeView({ original: diff.old, gutter: false, mergeControls }),
      EditorView.editable.of(false),
      EditorView.updateListener.of(onUpdate),
    ],
  });
  const view = (editor as unknown as { editor: EditorView }).editor;
  view.contentDOM.tabIndex = view.scrollDOM.tabIndex = -1; // Tab goes straight to the buttons.
  // The question's own buttons do for a single hunk.
  host.classList.toggle("acp-one-hunk", getChunks(view.state)?.chunks.length === 1);
  return () => {
    editor.dispose();
    model.dispose();
  };
}
