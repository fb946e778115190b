// Where things go on the page, worked out from plain data.

interface Span {
  top: number;
  bottom: number;
}

const MARGIN = 12;

/** How far to scroll down so that `part` is in `view`. Of one that is too tall, the end is shown. */
export function scrollNeeded(part: Span, view: Span): number {
  const below = part.bottom + MARGIN - view.bottom;
  const above = part.top - MARGIN - view.top;
  return below > 0 ? below : Math.min(0, Math.max(above, below));
}

/** By the index of each prompt, that of the last cell which it made, short of the next prompt. */
export function lastCells(cells: { id: string; isPrompt: boolean; madeBy: unknown }[]): Map<number, number> {
  const last = new Map<number, number>();
  let prompt = -1;
  cells.forEach(({ isPrompt, madeBy }, index) => {
    if (isPrompt) prompt = index;
    else if (prompt >= 0 && madeBy === cells[prompt].id) last.set(prompt, index);
  });
  return last;
}
