// Saves what is being typed in "Add to this turn" when the turn ends and takes the box with it.

import { NotebookPanel } from "@jupyterlab/notebook";

/** `keep` gets the text, and whether the user was still typing. */
export function watchUnsent(panel: NotebookPanel, keep: (text: string, isTyping: boolean) => void): void {
  let typed: HTMLInputElement | undefined;
  let focused: EventTarget | null = null;
  const observer = new MutationObserver(() => {
    if (!typed || typed.isConnected) return;
    const [text, isTyping] = [typed.value, focused === typed];
    typed.value = "";
    typed = undefined;
    observer.disconnect();
    if (text.trim()) keep(text, isTyping);
  });
  const onFocus = ({ target }: Event) => (focused = target);
  document.addEventListener("focusin", onFocus);
  panel.content.node.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement && target.closest(".acp-steer"))) return;
    typed = target;
    observer.observe(panel.content.node, { childList: true, subtree: true });
  });
  panel.disposed.connect(() => {
    observer.disconnect();
    document.removeEventListener("focusin", onFocus);
  });
}
