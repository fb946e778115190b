// Changes a shared text as one step of the editor's undo, and leaves the cursor where it is.

interface SharedText {
  getSource(): string;
  updateSource(start: number, end: number, value?: string): void;
}

/** Keeps `change` from being undone together with what is typed just before or after it. */
export function ownStep(shared: object, change: () => void): void {
  const { undoManager } = shared as { undoManager?: { stopCapturing(): void } | null };
  undoManager?.stopCapturing();
  change();
  undoManager?.stopCapturing();
}

export function replaceText(shared: SharedText, text: string): void {
  // By code point, since a shared text cannot be cut in the middle of a surrogate pair.
  const [before, after] = [Array.from(shared.getSource()), Array.from(text)];
  const most = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
  while (head < most && before[head] === after[head]) head++;
  while (tail < most - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  if (head === before.length && head === after.length) return;
  const offset = (count: number) => before.slice(0, count).join("").length;
  const middle = after.slice(head, after.length - tail).join("");
  ownStep(shared, () => shared.updateSource(offset(head), offset(before.length - tail), middle));
}
