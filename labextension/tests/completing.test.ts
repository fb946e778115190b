import assert from "node:assert/strict";
import { test } from "node:test";

import { canBeCompleted, completed, worthOffering } from "../src/completing.ts";

test("mentions and commands can be completed, and addresses cannot", () => {
  for (const text of ["@", "See @sales.pr", 'See @"my fi', "/comp"]) assert.ok(canBeCompleted(text), text);
  for (const text of ["", "me@example", "@sales ", "a /b", '@"a b" c']) assert.ok(!canBeCompleted(text), text);
});

test("a name that is whole gets no list, so that Enter sends", () => {
  assert.deepEqual(worthOffering("sales", ["sales", "sales_2"]), []);
  assert.deepEqual(worthOffering("sal", ["sales"]), ["sales"]);
});

test("an option replaces the fragment, and the rest of the text stays", () => {
  assert.deepEqual(completed("Plot @sa", " now", "sa", "sales"), { text: "Plot @sales now", cursor: 11 });
  assert.deepEqual(completed("@", "", "", "data/"), { text: "@data/", cursor: 6 });
});
