import { library, receiverUrl as url, refused, serverUrl, svix } from "./setup.mjs";

const { application, authentication, endpoint, eventType, message, messageAttempt } = svix;
await application.create({ name: "Acme", uid: "acme" });
await endpoint.create("acme", { url, uid: "main" });
const send = (fields) => message.create("acme", { eventType: "a", payload: {}, ...fields });
const describe = (fields) => eventType.create({ name: "a", description: "", ...fields });
const since = new Date(0);

for (const [location, request] of [
  ["body.tags", () => send({ tags: ["a"] })],
  ["body.deliverAt", () => send({ deliverAt: new Date() })],
  ["body.payloadRetentionPeriod", () => send({ payloadRetentionPeriod: 5 })],
  ["body.payloadRetentionHours", () => send({ payloadRetentionHours: 5 })],
  ["body.transformationsParams", () => send({ transformationsParams: { a: 1 } })],
  ["body.transformationsParams.headers", () => send(library.messageInRaw("a", "<a/>", "text/xml"))],
  ["body.payload", () => send(library.messageInRaw("a", "<a/>"))],
  ["body.payload", () => send({ payload: undefined })],
  ["body.eventType", () => send({ eventType: "" })],
  ["body.eventType", () => send({ eventType: 5 })],
  ["body.uid", () => message.create("new", { eventType: "a", payload: {}, application: { name: "New", uid: "other" } })],
  ["body.uid", () => application.patch("acme", { uid: "a b" })],
  ["body.uid", () => application.create({ name: "A", uid: "app_a" })],
  ["body.uid", () => application.create({ name: "A", uid: "a b" })],
  ["body.name", () => application.create({})],
  ["body.throttleRate", () => application.patch("acme", { throttleRate: -1 })],
  ["body.secret", () => endpoint.create("acme", { url, secret: "whsk_AAAA" })],
  ["body.secret", () => endpoint.create("acme", { url, secret: "not base64, but long enough" })],
  ["body.eventTypes", () => endpoint.create("acme", { url, eventTypes: [] })],
  ["body.url", () => endpoint.upsert("acme", "main", {})],
  ["body.headers", () => endpoint.patchHeaders("acme", "main", { headers: { Host: "a" } })],
  ["body.exampleIndex", () => endpoint.sendExample("acme", "main", { eventType: "a", exampleIndex: 1 })],
  ["body.archived", () => describe({ archived: true })],
  ["body.groupName", () => describe({ groupName: "g" })],
  ["body.featureFlags", () => describe({ featureFlags: ["f"] })],
  ["body.schemas", () => describe({ schemas: { 1: {}, 2: {} } })],
  ["body.schemas", () => describe({ schemas: { 1: { type: 5 } } })],
  ["body.capabilities", () => authentication.appPortalAccess("acme", { capabilities: ["ViewBase", "ViewEndpointSecret"] })],
  ["body.featureFlags", () => authentication.appPortalAccess("acme", { featureFlags: ["f"] })],
  ["body.expiry", () => authentication.appPortalAccess("acme", { expiry: 8 * 86400 })],
  ["query.tag", () => message.list("acme", { tag: "a" })],
  ["query.limit", () => message.list("acme", { limit: 251 })],
  ["query.iterator", () => message.list("acme", { iterator: "msg_1" })],
  ["query.exclude_apps_with_no_endpoints", () => application.list({ excludeAppsWithNoEndpoints: true })],
]) {
  await refused(request(), 422, location);
}

for (const request of [
  () => endpoint.transformationPartialUpdate("acme", "main", { code: "" }),
  () => endpoint.replayMissing("acme", "main", { since }),
  () => endpoint.bulkReplay("acme", "main", { since }),
  () => endpoint.getAttemptStats("acme", "main"),
  () => message.precheck("acme", { eventType: "a" }),
  () => message.expungeAllContents("acme"),
  () => eventType.importOpenapi({}),
  () => authentication.logout(),
  () => authentication.expireAll("acme", {}),
  () => svix.integration.list("acme"),
  () => svix.backgroundTask.list(),
  () => svix.environment.export(),
  () => svix.ingest.source.list(),
]) {
  await refused(request(), 400, "not_implemented");
}

await refused(send({ payload: { text: "x".repeat(2 ** 20) } }), 413, "payload_too_large");
await refused(message.create("nobody", { eventType: "a", payload: {} }), 404, "not_found");
await refused(endpoint.upsert("acme", "ep_unknown", { url }), 404, "not_found");
await refused(messageAttempt.resend("acme", "unknown", "main"), 404, "not_found");
await refused(endpoint.create("acme", { url, uid: "main" }), 409, "conflict");
await refused(new library.Svix("wrong", { serverUrl }).application.list(), 401, "authentication_failed");
