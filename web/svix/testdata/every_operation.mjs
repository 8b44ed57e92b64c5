import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { eventually, has, library, refused, served, svix } from "./setup.mjs";

const { application, authentication, endpoint, eventType, health, message, messageAttempt } = svix;

const received = [];
let answer = (response) => response.end();
const receiver = createServer(async (request, response) => {
  received.push({ headers: request.headers, body: await text(request) });
  answer(response);
}).listen(0, "127.0.0.1");
await once(receiver, "listening");
const url = `http://127.0.0.1:${receiver.address().port}/hook`;
const next = () => eventually(() => received.shift(), Boolean);
const only = (prefix, { headers }) => Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith(prefix)));
function verify(key, request, prefix = "webhook-") {
  new library.Webhook(key).verify(request.body, only(prefix, request));
  return JSON.parse(request.body);
}

await health.get();

const schema = { type: "object", properties: { invoice: { type: "integer" } }, examples: [{ invoice: 7 }] };
has(await eventType.create({ name: "invoice.paid", description: "Paid", schemas: { 1: schema } }), { schemas: { 1: schema }, deprecated: false });
has(await eventType.patch("invoice.paid", { description: "Settled" }), { description: "Settled", schemas: { 1: schema } });
has(await eventType.upsert("user:made/new", { description: "New" }), { name: "user:made/new", schemas: null });
has(await eventType.get("user:made/new"), { description: "New" });
assert.deepEqual((await eventType.list({ withContent: true })).data.map((t) => t.schemas), [{ 1: schema }, null]);
await eventType.delete("user:made/new");
await refused(eventType.get("user:made/new"), 404, "not_found");

has(await application.create({ name: "Acme", uid: "acme", metadata: { plan: "gold" }, throttleRate: 500 }), { id: "acme", uid: "acme", throttleRate: 500 });
has(await application.getOrCreate({ name: "Another name", uid: "acme" }), { name: "Acme" });
has(await application.patch("acme", { name: "Acme Ltd" }), { name: "Acme Ltd", metadata: { plan: "gold" }, throttleRate: 500 });
has(await application.upsert("acme", { name: "Acme Inc" }), { uid: "acme", metadata: {}, throttleRate: null });
const unnamed = has(await application.create({ name: "No uid" }), { uid: null });
has(await application.patch(unnamed.id, { uid: "later" }), { id: unnamed.id, uid: "later" });
has(await application.get("later"), { id: unnamed.id });
await message.create("later", { eventType: "by.alias", payload: {} });
assert.equal((await message.list(unnamed.id)).data.length, 1);
assert.deepEqual((await application.list()).data.map((a) => a.uid), ["acme", "later"]);
await application.delete("later");
await refused(application.get(unnamed.id), 404, "not_found");

const bare = Buffer.alloc(24, "k").toString("base64");
const hook = await endpoint.create("acme", { url, uid: "main", secret: bare, channels: ["north"], headers: { "X-One": "1" }, metadata: { team: "a" } });
has(await endpoint.get("acme", "main"), { id: hook.id, url, eventTypes: null, channels: ["north"], disabled: false, metadata: { team: "a" } });
has(await endpoint.patch("acme", hook.id, { eventTypes: ["invoice.paid"], throttleRate: 100 }), { uid: "main", channels: ["north"], throttleRate: 100 });
const spare = has(await endpoint.upsert("acme", "spare", { url, description: "Off", disabled: true }), { uid: "spare", disabled: true });
has(await endpoint.upsert("acme", "spare", { url, disabled: true }), { id: spare.id, description: "" });
assert.deepEqual((await endpoint.list("acme")).data.map((e) => e.uid), ["spare", "main"]);
await endpoint.setHeaders("acme", "main", { headers: { "X-Two": "2", "X-Three": "3" } });
await endpoint.patchHeaders("acme", "main", { headers: { Authorization: "Bearer t" }, deleteHeaders: ["x-three"] });
assert.deepEqual(await endpoint.getHeaders("acme", "main"), { headers: {}, sensitive: ["Authorization", "X-Two"] });
has(await endpoint.getSecret("acme", "main"), { key: `whsec_${bare}` });

await message.create("acme", { eventType: "invoice.paid", payload: { invoice: 0 }, channels: ["south"] });
const payload = { invoice: 1, note: "<Zoë>" };
const sent = await message.create("acme", { eventType: "invoice.paid", eventId: "inv-1", payload, channels: ["north"] }, { withContent: true });
has(sent, { eventId: "inv-1", payload, channels: ["north"] });
let request = await next();
assert.deepEqual([verify(bare, request), verify(bare, request, "svix-")], [payload, payload]);
has(request.headers, { "svix-id": sent.id, "x-one": undefined, "x-two": "2", "x-three": undefined, authorization: "Bearer t" });
has(await message.get("acme", "inv-1", { withContent: true }), { id: sent.id, payload, timestamp: sent.timestamp });
assert.deepEqual((await message.list("acme", { channel: "north" })).data.map((m) => [m.id, m.payload]), [[sent.id, {}]]);

const attemptsOf = async (id, n) => (await eventually(() => messageAttempt.listByMsg("acme", id), (page) => page.data.length === n)).data;
has((await attemptsOf(sent.id, 1))[0], { status: 0, statusText: "success", responseStatusCode: 200, triggerType: 0, endpointId: hook.id, url });
const destinations = await messageAttempt.listAttemptedDestinations("acme", "inv-1");
assert.deepEqual(Object.fromEntries(destinations.data.map((d) => [d.uid, d.statusText])), { main: "success", spare: "fail" });
has((await messageAttempt.listAttemptedMessages("acme", "spare")).data[0], { id: sent.id, statusText: "canceled" });
await endpoint.delete("acme", "spare");

const { key } = await endpoint.rotateSecret("acme", "main", { gracePeriodSeconds: 0 });
await messageAttempt.resend("acme", "inv-1", "main");
request = await next();
verify(key, request);
assert.throws(() => verify(bare, request));
has((await attemptsOf(sent.id, 2))[0], { triggerType: 1 });

answer = (response) => response.destroy();
const raw = '{ "invoice":  2.0 }';
const lost = await message.create("acme", { ...library.messageInRaw("invoice.paid", raw, "application/json"), channels: ["north"] });
const [failure] = await attemptsOf(lost.id, 1);
assert.equal((await next()).body, raw);
has(await messageAttempt.get("acme", lost.id, failure.id), { status: 2, responseStatusCode: 0 });
assert.match(failure.response, /^connection_closed: ./);
for (const filter of [{ status: 2 }, { statusCodeClass: 0 }]) {
  const page = await messageAttempt.listByEndpoint("acme", "main", { ...filter, withMsg: true, withContent: true });
  assert.deepEqual(page.data.map((a) => [a.id, a.msg.payload]), [[failure.id, { invoice: 2 }]]);
}
assert.equal((await messageAttempt.listByEndpoint("acme", "main", { statusCodeClass: 200, eventTypes: ["a", "invoice.paid"] })).data.length, 2);
const [waiting] = (await messageAttempt.listAttemptedMessages("acme", "main", { status: 3 })).data;
assert.ok(waiting.id === lost.id && waiting.nextAttempt > new Date());
assert.deepEqual(await endpoint.getStats("acme", "main"), { success: 1, pending: 0, sending: 1, fail: 0, canceled: 0 });
await messageAttempt.expungeContent("acme", lost.id, failure.id);

answer = (response) => response.end();
has(await endpoint.recover("acme", "main", { since: new Date(Date.now() - 3_600_000) }), { task: "endpoint.recover" });
assert.equal((await next()).body, raw);
await eventually(() => endpoint.getStats("acme", "main"), (stats) => stats.success === 2 && stats.sending === 0);
has(await endpoint.sendExample("acme", "main", { eventType: "invoice.paid" }), { payload: { invoice: 7 } });
assert.deepEqual(verify(key, await next()), { invoice: 7 });

await message.expungeContent("acme", "inv-1");
has(await message.get("acme", sent.id, { withContent: true }), { payload: { expired: true } });
await refused(messageAttempt.resend("acme", sent.id, "main"), 409, "conflict");

const access = await authentication.appPortalAccess("acme", {});
assert.ok(access.token && access.url.endsWith(access.token));
console.log(JSON.stringify({ served, portal: access.url }));
receiver.close();
receiver.closeAllConnections();
