// What the kernel and the extension say to each other. The other side is jupyter/lab/link.py.

export const COMM = "acp-notebook";
/** Our key in the metadata of cells and outputs. */
export const MARK = "acp_notebook";
export const PROTOCOL = 1;

export interface Setting {
  id: string;
  name: string;
  value: string | boolean;
  choices: Record<string, string>;
}

export interface AgentStatus {
  title: string;
  model: string;
  state: string;
  /** The share of the context window that is used. */
  context: number | null;
  cwd: string;
  settings: Setting[];
}

export interface TurnStatus {
  id: string;
  agent: string;
  cell: string;
  /** The client id of the window that shows it. */
  window: string;
  /** The model id of its widget, once it has one. */
  widget?: string;
  question: { id: string; title: string } | null;
}

/** A button for the end of a finished turn. */
export interface Footer {
  action: "rewind" | "redo" | "keep" | "take";
  /** Which of the session's turns it is. */
  number: number;
  cell: string;
  /** Finds its place: the end of the turn, or for `take` the row of a file. */
  key: string;
}

export interface Status {
  agent: AgentStatus | null;
  turns: TurnStatus[];
  footers?: Footer[];
  /** The server's root folder, as the kernel sees it. */
  root: string;
}

/** Refuses a request. The message goes to the agent, or into the report of an undo. */
export class Refusal extends Error {}

/** The server closes a socket that carries more than 10 MB, and a character can take three bytes. */
export const REPLY_LIMIT = 3_000_000;
