// Shows the detail that a saved turn leaves out, such as a data file's diff, when its fold is
// opened. It comes from the kernel and goes only into the page, never into the notebook's model.

import { Link } from "./link";
import { ShowDetail } from "./messages";

const DIGEST = /acp-digest-(\w+)/;

export function watchDetails(node: HTMLElement, current: () => Link | undefined): void {
  const ask = (event: Event) => {
    const [fold, link] = [event.target, current()];
    if (!(fold instanceof HTMLDetailsElement && fold.open && link?.status)) return;
    for (const place of fold.querySelectorAll(":scope > .acp-unsaved")) {
      const digest = DIGEST.exec(place.className)?.[1];
      if (digest) link.send("DetailOpened", { digest });
    }
  };
  node.addEventListener("toggle", ask, true); // The event does not bubble.
}

export function showDetail({ digest, html }: ShowDetail): void {
  for (const place of document.querySelectorAll(`.acp-digest-${digest}`)) {
    if (place.childElementCount === 1) place.insertAdjacentHTML("beforeend", html);
  }
}
