import assert from "node:assert/strict";
import { test } from "node:test";

import { replaceText } from "../src/text.ts";

function edits(before: string, after: string): unknown[] {
  const made: unknown[] = [];
  const undoManager = { stopCapturing: () => made.push("step") };
  const shared = { getSource: () => before, updateSource: (...edit: unknown[]) => made.push(edit), undoManager };
  replaceText(shared, after);
  return made;
}

test("only what differs is replaced, as an undo step of its own", () => {
  assert.deepEqual(edits("a = 1\nb = 2", "a = 10\nb = 2"), ["step", [5, 5, "0"], "step"]);
});

test("the same text makes no edit", () => {
  assert.deepEqual(edits("a", "a"), []);
});

test("a surrogate pair is never cut", () => {
  assert.deepEqual(edits("x😀y", "x😁y")[1], [1, 3, "😁"]);
});
