// Which windows of this browser have been closed or reloaded, for the others to tell the kernel.
//
// A page cannot tell the kernel itself: Firefox closes its socket before the page hears of its end.

import type { ISessionContext } from "@jupyterlab/apputils";

const KEY = "acp-notebook:closed";
const KEPT = 100;

/** The latest ones, each as "kernel id/client id". */
function noted(): string[] {
  try {
    return localStorage.getItem(KEY)?.split(" ") ?? [];
  } catch {
    return []; // The browser forbids storage, so the kernel waits as it does for a silent window.
  }
}

/** The client ids of a kernel's closed windows. */
export function closedWindows(kernelId: string): string[] {
  const pairs = noted().map((each) => each.split("/"));
  return pairs.filter(([kernel]) => kernel === kernelId).map(([, client]) => client);
}

/** Notes the end of a notebook's window, whether the notebook or the whole page is closed. */
export function noteWhenClosed(session: ISessionContext): void {
  const note = () => {
    const kernel = session.session?.kernel;
    if (!kernel) return;
    try {
      localStorage.setItem(KEY, [...noted(), `${kernel.id}/${kernel.clientId}`].slice(-KEPT).join(" "));
    } catch {
      // The storage is full or forbidden, with the same result as above.
    }
  };
  const onPageHide = ({ persisted }: PageTransitionEvent) => persisted || note();
  window.addEventListener("pagehide", onPageHide);
  session.disposed.connect(() => {
    window.removeEventListener("pagehide", onPageHide);
    note();
  });
}
