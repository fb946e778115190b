import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";

import { closedWindows, noteWhenClosed } from "../src/closed.ts";

beforeEach(() => {
  const items = new Map<string, string>();
  const localStorage = { getItem: items.get.bind(items), setItem: items.set.bind(items) };
  Object.assign(globalThis, { window: new EventTarget(), localStorage });
});

function watch(kernel: string, client: string): void {
  const session = { session: { kernel: { id: kernel, clientId: client } }, disposed: { connect() {} } };
  noteWhenClosed(session as never);
}

const hide = (persisted: boolean) => window.dispatchEvent(Object.assign(new Event("pagehide"), { persisted }));

test("a window that closes is noted for its own kernel", () => {
  watch("k1", "one");
  watch("k2", "two");
  hide(false);
  assert.deepEqual(closedWindows("k1"), ["one"]);
});

test("a page that the browser keeps for Back has not closed", () => {
  watch("k1", "one");
  hide(true);
  assert.deepEqual(closedWindows("k1"), []);
});

test("with storage forbidden, no window counts as closed", () => {
  Object.assign(globalThis, { localStorage: undefined });
  watch("k1", "one");
  hide(false);
  assert.deepEqual(closedWindows("k1"), []);
});
