import assert from "node:assert/strict";
import { test } from "node:test";

import { choiceOf, findLine, lineFor, onlyConnects, placeForCell } from "../src/connect-line.ts";

const choice = (target: string, allow = "", model = "") => ({ target, allow, model });

test("each level is written as flags", () => {
  assert.equal(lineFor(choice("claude")), "%acp connect claude");
  assert.equal(lineFor(choice("claude", "kernel,cells")), "%acp connect claude --allow kernel,cells");
  assert.equal(lineFor(choice("builtin", "all", "ollama:m")), "%acp connect builtin --model ollama:m --allow all");
});

test("a command line becomes one word", () => {
  assert.equal(lineFor(choice("opencode acp --port 1")), '%acp connect "opencode acp --port 1"');
  assert.equal(lineFor(choice(`run "it's"`)), `%acp connect 'run "it'"'"'s"'`);
});

test("a line is read wherever its flags stand", () => {
  const line = `%acp connect --no-kernel --allow=kernel "a b" --allow 'execute(ls *)' \\\n --model m # --allow all`;
  assert.deepEqual(choiceOf(line), choice('"a b"', "kernel,'execute(ls *)'", "m"));
});

test("a line that is chosen again is not rewritten", () => {
  const line = "%acp connect  --deny edit   demo";
  assert.equal(lineFor(choiceOf(line), line), line);
});

test("another agent keeps the denials and the comment, and gets none of the first one's keys", () => {
  const line = "%acp connect https://a --header 'Key: $K' --env A=1 --model m --deny 'read(.env)' --no-journal # mine";
  assert.equal(lineFor(choice("demo", "all"), line), "%acp connect demo --allow all --deny 'read(.env)' --no-journal  # mine");
  assert.match(lineFor(choice("https://a", "all", "m"), line), /--header 'Key: \$K' --env A=1/);
});

test("the line that is changed is the one that Run All ends on", () => {
  const sources = ["%acp connect a", "x = 1\n%acp connect b\n# %acp connect c", "%acp connect d --name other"];
  assert.deepEqual(findLine(sources), { cell: 1, start: 6, line: "%acp connect b" });
  assert.equal(findLine(sources.slice(2)), undefined);
});

test("a cell with any of the user's code is not run whole", () => {
  assert.ok(onlyConnects("%load_ext acp_notebook\n\n# why\n%acp connect a \\\n --allow all\n%acp config mode x"));
  assert.ok(!onlyConnects("%acp connect a\nsales = load()"));
  assert.ok(!onlyConnects("%load_ext sql\n%acp connect a"));
});

test("a first connect cell goes above every prompt, and under a named agent", () => {
  const cells = (...sources: string[]) => sources.map((source) => ({ source, isPrompt: source === "?" }));
  assert.equal(placeForCell(cells("x", "?", "y", "?"), 3), 1);
  assert.equal(placeForCell(cells("x", "y", "?"), 1), 1);
  assert.equal(placeForCell(cells("x", "%acp connect a --name a", "y"), 0), 2);
});
