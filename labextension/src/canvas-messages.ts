// Generated from acp_notebook/messages by scripts/generate_messages.py. Do not edit.

export type Patch = {
  ops: Array<["reset"] | ["head" | "foot", string] | ["set", number, string] | ["more", number, string] | ["text", number, number, string, number, number]>;
  elapsed?: number;
  silent?: number;
};

export type Signal = {
  act: "hello" | "sync" | "stop" | "skip";
};

export type AnswerClick = {
  act: "answer";
  id: string;
  value: string;
  values?: Record<string, string>;
};

export type HunksRejected = {
  act: "narrow";
  id: string;
  source: string;
};

export type FormClick = {
  act: "form";
  id: string;
  value: string;
  values?: Record<string, unknown>;
};

export type Steering = {
  text: string;
};

export type SteerClick = {
  act: "steer" | "draft";
  values: Steering;
};

export type OptionChange = {
  act: "set";
  id: string;
  value: string | boolean;
};

export type EntryClick = {
  act: "entry";
  id: string;
  value: string;
};

export type CanvasMessage = Signal | AnswerClick | HunksRejected | FormClick | SteerClick | OptionChange | EntryClick;
