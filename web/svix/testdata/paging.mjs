import assert from "node:assert/strict";
import { eventually, has, receiverUrl as url, svix, times } from "./setup.mjs";

const { application, endpoint, eventType, message, messageAttempt } = svix;
const names = (page) => page.data.map((item) => item.id ?? item.name);

// walk reads a list to its end and back to its start, and returns its pages.
async function walk(list, limit, length) {
  const pages = [await list({ limit })];
  while (!pages.at(-1).done) pages.push(await list({ limit, iterator: pages.at(-1).iterator }));
  const all = pages.flatMap(names);
  assert.deepEqual([all.length, new Set(all).size], [length, length], list.toString());
  let page = pages.at(-1);
  const back = names(page);
  do {
    page = await list({ limit, iterator: page.prevIterator });
    back.unshift(...names(page));
  } while (!page.done);
  assert.deepEqual(back, all, list.toString());
  return pages;
}

await times(5, (i) => application.create({ name: "App", uid: `app${i}` }));
await times(23, (i) => eventType.create({ name: `${i % 2 ? "T" : "t"}ype.${i}`, description: "" }));
await times(5, (i) => endpoint.create("app0", { url, uid: `hook${i}` }));
await times(7, (i) => message.create("app0", { eventType: i < 3 ? "a" : "b", eventId: `m${i}`, payload: { i } }));
await eventually(() => times(5, (i) => endpoint.getStats("app0", `hook${i}`)), (all) => all.every((stats) => stats.success === 7));

const ascending = (await walk((o) => application.list(o), 2, 5)).flatMap(names);
assert.deepEqual((await walk((o) => application.list({ ...o, order: "descending" }), 2, 5)).flatMap(names), ascending.reverse());
await walk((o) => eventType.list(o), 11, 23);
await walk((o) => endpoint.list("app0", o), 2, 5);
await walk((o) => message.list("app0", o), 2, 7);
await walk((o) => message.list("app0", { ...o, eventTypes: ["a"] }), 2, 3);
await walk((o) => message.list("app0", { ...o, eventTypes: ["b", "c"] }), 3, 4);
await walk((o) => messageAttempt.listByEndpoint("app0", "hook1", o), 2, 7);
await walk((o) => messageAttempt.listByMsg("app0", "m1", o), 2, 5);
await walk((o) => messageAttempt.listByMsg("app0", "m1", { ...o, endpointId: "hook2" }), 2, 1);
await walk((o) => messageAttempt.listAttemptedMessages("app0", "hook1", o), 2, 7);
await walk((o) => messageAttempt.listAttemptedDestinations("app0", "m1", o), 2, 5);
const [past, future] = [new Date(Date.now() - 60_000), new Date(Date.now() + 60_000)];
await walk((o) => message.list("app0", { ...o, after: past, before: future }), 4, 7);
for (const period of [{ before: past }, { after: future }]) has(await message.list("app0", period), { data: [], iterator: null, done: true });

const payload = { text: "x".repeat(2 ** 20 - 11) };
await times(6, () => message.create("app1", { eventType: "large", payload }));
const pages = await walk((o) => message.list("app1", { ...o, withContent: true }), 50, 6);
assert.deepEqual(pages.map((page) => page.data.length), [4, 2]);
assert.ok(pages[1].data[1].payload.text === payload.text);
assert.equal((await message.list("app1")).data.length, 6);

const eventTypes = ["a", ...Array.from({ length: 499 }, (_, i) => `${i}`.padEnd(250, "x"))];
for (let i = 0; i < 10; i++) await endpoint.create("app2", { url, eventTypes, disabled: true });
await message.create("app2", { eventType: "a", eventId: "wide", payload: {} });
for (const list of [(o) => endpoint.list("app2", o), (o) => messageAttempt.listAttemptedDestinations("app2", "wide", o)]) {
  assert.equal((await walk(list, 50, 10)).length, 2);
}
