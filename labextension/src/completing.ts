// When to ask for completions in a box, and what choosing one does to its text.

/** Whether the text before the cursor ends in a mention, or is the start of an agent's command. */
export function canBeCompleted(before: string): boolean {
  return /(?<![\w@])@("[^"\n]*|[^\s"]*)$/.test(before) || /^\s*\/\S*$/.test(before);
}

/** The options that would add something. Enter must send a text whose last word is whole already. */
export function worthOffering(fragment: string, options: string[]): string[] {
  return options.includes(fragment) ? [] : options;
}

/** `before` ends in `fragment`, which `option` replaces. */
export function completed(before: string, after: string, fragment: string, option: string) {
  const start = before.slice(0, before.length - fragment.length) + option;
  return { text: start + after, cursor: start.length };
}
