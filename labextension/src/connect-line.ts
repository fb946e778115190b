// Reads and rewrites a notebook's `%acp connect` line. jupyter/magics/arguments.py has its grammar.

/** What the connect dialog sets. Each is as it would be typed, and may be "". */
export interface Choice {
  target: string;
  model: string;
  allow: string;
}

const START = "%acp connect";
const LINE = /^%acp[ \t]+connect\b(?:\\\n|.)*/gm;
const WORD = /(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+/g;
const SWITCHES = ["--manual", "--continue", "--no-kernel", "--no-journal", "--replay-only"];
/** Another agent must not get these. A header or a variable may hold the first one's key. */
const OF_ONE_AGENT = ["--model", "--env", "--header", "--config", "--protocol"];
const OURS = /^\s*(%acp\b|%(re)?load_ext acp_notebook|#|$)/;

function parse(line: string) {
  const words = (line.replaceAll("\\\n", " ").match(WORD) ?? []).slice(2);
  const hash = words.findIndex((word) => word.startsWith("#"));
  const comment = hash < 0 ? "" : `  ${words.splice(hash).join(" ")}`;
  const target: string[] = [];
  const flags: [name: string, value: string][] = [];
  for (let word = words.shift(); word; word = words.shift()) {
    const [name, ...value] = word.split("=");
    if (!word.startsWith("-")) target.push(word);
    else flags.push([name, value.length || SWITCHES.includes(name) ? value.join("=") : (words.shift() ?? "")]);
  }
  return { target: target.join(" "), flags, comment };
}

/** A command line as one word, so that its flags are not taken for ours. */
function quoted(text: string): string {
  if (!/\s/.test(text) || /^(["']).*\1$/.test(text)) return text;
  return text.includes('"') ? `'${text.replaceAll("'", `'"'"'`)}'` : `"${text}"`;
}

/** The line that decides Run All's agent: the last without a name, since such a one replaces another. */
export function findLine(sources: string[]): { cell: number; start: number; line: string } | undefined {
  const lines = sources.flatMap((source, cell) =>
    Array.from(source.matchAll(LINE), (match) => ({ cell, start: match.index, line: match[0] })),
  );
  return lines.findLast(({ line }) => !parse(line).flags.some(([name]) => name === "--name"));
}

export function choiceOf(line = START): Choice {
  const { target, flags } = parse(line);
  const values = (wanted: string) => flags.filter(([name]) => name === wanted).map(([, value]) => value);
  return { target, model: values("--model").at(-1) ?? "", allow: values("--allow").join(",") };
}

/** The line with that choice. All else on it stays, denials above all. */
export function lineFor(choice: Choice, line = START): string {
  const [{ flags, comment }, before] = [parse(line), choiceOf(line)];
  const isSameAgent = choice.target === before.target;
  if (isSameAgent && choice.model === before.model && choice.allow === before.allow) return line;
  const dropped = ["--allow", ...(isSameAgent ? ["--model"] : OF_ONE_AGENT)];
  const words = [
    START,
    isSameAgent ? choice.target : quoted(choice.target),
    choice.model && `--model ${quoted(choice.model)}`,
    choice.allow && `--allow ${choice.allow}`,
    ...flags.filter(([name]) => !dropped.includes(name)).flat(),
  ];
  return words.filter(Boolean).join(" ") + comment;
}

/** Whether running the whole cell would run none of the user's code. */
export function onlyConnects(source: string): boolean {
  return source.replaceAll("\\\n", " ").split("\n").every((line) => OURS.test(line));
}

/** Where a first connect cell goes: above every prompt, but under any agent that has a name. */
export function placeForCell(cells: { source: string; isPrompt: boolean }[], active: number): number {
  const named = cells.findLastIndex(({ source }) => source.match(LINE));
  const prompt = cells.findIndex((cell, index) => cell.isPrompt && index > named);
  return Math.max(named + 1, prompt < 0 ? active : Math.min(prompt, active));
}
