// Verifies a request, which is on the standard input as it was on the wire, with Svix's library for JavaScript.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { Webhook } = createRequire(new URL("../../../../bin/", import.meta.url))("svix");
const [head, body] = readFileSync(0, "utf8").split("\r\n\r\n");
new Webhook(process.argv[2]).verify(body, Object.fromEntries(head.split("\r\n").map((line) => line.split(": "))));
