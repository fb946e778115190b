// Generated from acp_notebook/messages by scripts/generate_messages.py. Do not edit.

import type * as nbformat from "@jupyterlab/nbformat";

import type { CanvasMessage, Patch } from "./canvas-messages";

export const COMM = "acp-notebook";
export const HELLO = "acp_notebook_hello";
export const PROTOCOL = 6;
export const HISTORY = "history";

export type Mark = {
  version: number;
  prompt: string;
  wrote: string;
  revised?: string;
};

export type Cell = {
  id: string;
  cell_type: string;
  source: string;
  mark: unknown;
  execution_count: number | null;
  is_running: boolean;
  outputs: Array<Record<string, unknown>>;
};

export type Cells = {
  path: string;
  cells: Array<Cell>;
};

export type ReadCells = {
  outputs_of: Array<string> | null;
  images: boolean;
};

export type NotebookChunk = {
  text: string;
  next: number;
  size: number;
  path: string;
};

export type ReadNotebook = {
  offset: number;
};

export type InsertCell = {
  cell: Partial<nbformat.ICell>;
  after: Array<string>;
  mark: Mark | null;
};

export type Edited = {
  replaced_mark: Mark | null;
  queued: Array<string>;
};

export type EditCell = {
  id: string;
  old: string;
  source: string;
  mark: Mark | null;
};

export type Deleted = {
  cell: Partial<nbformat.ICell>;
  after: Array<string>;
  queued: Array<string>;
};

export type DeleteCell = {
  id: string;
  old: string;
};

export type CellOutputs = {
  outputs: Array<nbformat.IOutput>;
  count: number | null;
};

export type Queued = {
  id: string;
  number: number;
  source: string;
  is_edited: boolean;
};

export type Queue = {
  above: Array<Queued>;
  is_queued: boolean;
};

export type ReadQueue = {
  prompt: string;
  id: string;
};

export type Started = {
  earlier: CellOutputs;
  is_above_prompt: boolean;
  queued: Array<string>;
};

export type StartRun = {
  id: string;
  source: string;
  prompt: string;
};

export type AddOutput = {
  id: string;
  output: nbformat.IOutput;
  display_id: string;
};

export type ClearOutputs = {
  id: string;
};

export type EndRun = {
  id: string;
  count: number | null;
};

export type RestoreOutputs = {
  id: string;
  earlier: CellOutputs;
  count: number | null;
  force: boolean;
  dry_run: boolean;
};

export type ListDocuments = Record<string, never>;

export type Document = {
  text: string;
  saved: string;
  dirty: boolean;
  reloads: boolean;
};

export type ReadDocument = {
  path: string;
};

export type UpdateDocument = {
  path: string;
  old: string;
  text: string;
  saved: string;
};

export type ReloadDocument = {
  path: string;
};

export type IsDocumentOutdated = {
  path: string;
};

export type Offer = {
  name: string;
  needs_a_model: boolean;
  install: string;
};

export type AsideAsked = {
  id: string;
  text: string;
  cell: string;
  selection: string;
};

export type MentionTyped = {
  text: string;
};

export type ShowCompletions = {
  text: string;
  fragment: string;
  options: Array<string>;
};

export type ShowCell = {
  id: string;
};

export type PatchBoard = {
  patch: Patch;
};

export type BoardEvent = {
  message: CanvasMessage;
};

export type KeepNote = {
  id: string;
};

export type NoteKept = {
  id: string;
  cells: Record<string, string>;
};

export type StopSharingClicked = Record<string, never>;

export type Setting = {
  id: string;
  name: string;
  value: string | boolean;
  choices: Record<string, string>;
};

export type AgentStatus = {
  title: string;
  model: string;
  state: string;
  context: number | null;
  cwd: string;
  settings: Array<Setting>;
};

export type Diff = {
  old: string;
  new: string;
};

export type AtCell = {
  id: string;
  is_under: boolean;
  html: string;
  diff: Diff | null;
};

export type OpenQuestion = {
  id: string;
  title: string;
  cell: AtCell | null;
};

export type TurnStatus = {
  id: string;
  agent: string;
  cell: string;
  window: string;
  widget: string;
  is_aside: boolean;
  prompt: string;
  question: OpenQuestion | null;
};

export type Sharing = {
  is_open: boolean;
  is_changing: boolean;
  entry: string;
  agent: string;
  state: string;
  question: OpenQuestion | null;
};

export type Footer = {
  action: "rewind" | "redo" | "keep" | "take";
  turn: string;
  row: string;
};

export type Status = {
  agent: AgentStatus | null;
  turns: Array<TurnStatus>;
  footers: Array<Footer>;
  sharing: Sharing | null;
  can_ask_again: boolean;
  root: string;
  known: Array<string>;
  in_use: string;
};

export type Ping = Record<string, never>;

export type Notify = {
  message: string;
  level: "success" | "warning" | "error";
};

export type ShowDetail = {
  digest: string;
  html: string;
};

export type TurnPlace = {
  turn: string;
  cell: string;
  source: string;
  started: number;
  alone: boolean;
  fallback: string;
  beside: Array<nbformat.IOutput>;
};

export type AdoptTurn = {
  place: TurnPlace;
};

export type PatchTurn = {
  turn: string;
  patch: Patch;
};

export type ShowBeside = {
  turn: string;
  output: nbformat.IOutput;
};

export type FinishTurn = {
  place: TurnPlace;
  output: nbformat.IOutput;
  count: number | null;
  error: nbformat.IOutput | null;
};

export type RedrawTurn = {
  turn: string;
  revision: number;
  output: nbformat.IOutput;
};

export type Sender = {
  client: string;
  path: string;
  session: string;
  root: string;
  closed: Array<string>;
};

export type Replied = {
  id: string;
  result: unknown;
  error: string | null;
};

export type Hello = Record<string, never>;

export type Used = Record<string, never>;

export type CanvasEvent = {
  turn: string;
  message: CanvasMessage;
};

export type TurnLost = {
  turn: string;
};

export type TurnsShown = {
  revisions: Record<string, number>;
};

export type StopClicked = Record<string, never>;

export type RestartClicked = Record<string, never>;

export type OptionChosen = {
  key: string;
  value: string | boolean;
};

export type FooterClicked = {
  button: Footer;
  cell: string;
};

export type DetailOpened = {
  digest: string;
};

export interface Handlers {
  ReadCells(args: ReadCells): Cells | Promise<Cells>;
  ReadNotebook(args: ReadNotebook): NotebookChunk | Promise<NotebookChunk>;
  InsertCell(args: InsertCell): string | Promise<string>;
  EditCell(args: EditCell): Edited | Promise<Edited>;
  DeleteCell(args: DeleteCell): Deleted | Promise<Deleted>;
  ReadQueue(args: ReadQueue): Queue | Promise<Queue>;
  StartRun(args: StartRun): Started | Promise<Started>;
  AddOutput(args: AddOutput): void | Promise<void>;
  ClearOutputs(args: ClearOutputs): void | Promise<void>;
  EndRun(args: EndRun): void | Promise<void>;
  RestoreOutputs(args: RestoreOutputs): CellOutputs | Promise<CellOutputs>;
  ListDocuments(args: ListDocuments): Array<string> | Promise<Array<string>>;
  ReadDocument(args: ReadDocument): Document | Promise<Document>;
  UpdateDocument(args: UpdateDocument): boolean | Promise<boolean>;
  ReloadDocument(args: ReloadDocument): void | Promise<void>;
  IsDocumentOutdated(args: IsDocumentOutdated): boolean | Promise<boolean>;
  ShowCompletions(args: ShowCompletions): void | Promise<void>;
  ShowCell(args: ShowCell): void | Promise<void>;
  PatchBoard(args: PatchBoard): void | Promise<void>;
  KeepNote(args: KeepNote): void | Promise<void>;
  Status(args: Status): void | Promise<void>;
  Ping(args: Ping): void | Promise<void>;
  Notify(args: Notify): void | Promise<void>;
  ShowDetail(args: ShowDetail): void | Promise<void>;
  AdoptTurn(args: AdoptTurn): void | Promise<void>;
  PatchTurn(args: PatchTurn): void | Promise<void>;
  ShowBeside(args: ShowBeside): void | Promise<void>;
  FinishTurn(args: FinishTurn): void | Promise<void>;
  RedrawTurn(args: RedrawTurn): void | Promise<void>;
}

export interface Events {
  Replied: Replied;
  Hello: Hello;
  Used: Used;
  CanvasEvent: CanvasEvent;
  TurnLost: TurnLost;
  TurnsShown: TurnsShown;
  StopClicked: StopClicked;
  RestartClicked: RestartClicked;
  OptionChosen: OptionChosen;
  FooterClicked: FooterClicked;
  DetailOpened: DetailOpened;
  BoardEvent: BoardEvent;
  NoteKept: NoteKept;
  StopSharingClicked: StopSharingClicked;
  AsideAsked: AsideAsked;
  MentionTyped: MentionTyped;
}
