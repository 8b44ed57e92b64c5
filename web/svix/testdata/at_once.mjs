import assert from "node:assert/strict";
import { has, receiverUrl as url, refused, svix, times } from "./setup.mjs";

const { application, authentication, endpoint, eventType, message } = svix;
const distinct = (items, field) => new Set(items.map((item) => item[field])).size;
const outcomes = async (n, make) => (await times(n, (i) => make(i).then(() => "done", (error) => error.body.code))).sort();

assert.equal(distinct(await times(20, (i) => application.getOrCreate({ name: `Name ${i}`, uid: "acme" })), "name"), 1);
assert.deepEqual(await outcomes(3, () => application.create({ name: "Once", uid: "once" })), ["conflict", "conflict", "done"]);
assert.deepEqual(await outcomes(3, () => eventType.create({ name: "once", description: "" })), ["done", "event_type_exists", "event_type_exists"]);
await times(5, () => application.upsert("upserted", { name: "Upserted" }));
assert.equal(distinct(await times(5, () => endpoint.upsert("acme", "main", { url })), "id"), 1);

await times(100, (i) => message.create("inline", { eventType: "a", payload: { i }, application: { name: "Inline", uid: "inline" } }));
assert.equal((await message.list("inline", { limit: 250 })).data.length, 100);
await times(3, () => authentication.appPortalAccess("linked", { application: { name: "Linked", uid: "linked" } }));

await Promise.all([application.patch("acme", { name: "Both" }), application.patch("acme", { metadata: { a: "b" } })]);
has(await application.get("acme"), { name: "Both", metadata: { a: "b" } });
await Promise.all([eventType.patch("once", { description: "Both" }), eventType.patch("once", { schemas: { 1: { type: "object" } } })]);
has(await eventType.get("once"), { description: "Both", schemas: { 1: { type: "object" } } });
await times(5, (i) => endpoint.patchHeaders("acme", "main", { headers: { [`X-${i}`]: "v" } }));
assert.equal((await endpoint.getHeaders("acme", "main")).sensitive.length, 5);
await times(5, (i) => endpoint.patchHeaders("acme", "main", { headers: {}, deleteHeaders: [`X-${i}`] }));
has(await endpoint.getHeaders("acme", "main"), { sensitive: [] });

const again = { idempotencyKey: "again" };
await refused(endpoint.create("acme", { url: "nonsense" }, again), 422, "body.url");
for (const [field, make] of [
  ["id", (i) => application.create({ name: `Keyed ${i}` }, again)],
  ["id", () => endpoint.create("acme", { url }, again)],
  ["id", (i) => message.create("acme", { eventType: "a", payload: { i } }, again)],
  ["id", () => message.create("once", { eventType: "a", eventId: "one", payload: {} }, again)],
  ["id", () => endpoint.sendExample("acme", "main", { eventType: "once" }, again)],
  ["key", () => endpoint.rotateSecret("acme", "main", {}, again)],
  ["url", () => authentication.appPortalAccess("acme", {}, again)],
]) {
  assert.equal(distinct([...(await times(4, make)), await make(4)], field), 1, make.toString());
}
await refused(message.create("once", { eventType: "a", eventId: "one", payload: {} }), 409, "conflict");
