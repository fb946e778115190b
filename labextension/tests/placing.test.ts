import assert from "node:assert/strict";
import { test } from "node:test";

import { lastCells, scrollNeeded } from "../src/placing.ts";

const VIEW = { top: 100, bottom: 500 };

test("what is in sight causes no scrolling", () => {
  assert.equal(scrollNeeded({ top: 150, bottom: 400 }, VIEW), 0);
});

test("it scrolls no further than it must", () => {
  assert.equal(scrollNeeded({ top: 550, bottom: 600 }, VIEW), 112);
  assert.equal(scrollNeeded({ top: 0, bottom: 50 }, VIEW), -112);
});

test("of a part that is too tall it shows the end, and then stays", () => {
  assert.equal(scrollNeeded({ top: 100, bottom: 1000 }, VIEW), 512);
  assert.equal(scrollNeeded({ top: -412, bottom: 488 }, VIEW), 0);
});

test("a conclusion goes under the prompt's last cell, and never past the next prompt", () => {
  const prompt = (id: string) => ({ id, isPrompt: true, madeBy: undefined });
  const cell = (madeBy?: string) => ({ id: "", isPrompt: false, madeBy });
  const cells = [cell("a"), prompt("a"), cell("a"), cell(), cell("a"), prompt("b"), cell("a"), prompt("c"), cell("c")];
  assert.deepEqual([...lastCells(cells)], [[1, 4], [7, 8]]);
});
