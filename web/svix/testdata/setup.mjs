import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

export const library = createRequire(new URL("../../../bin/", import.meta.url))("svix");
export const [serverUrl, token, receiverUrl] = process.argv.slice(2);

// served lists the requests that succeeded, as "METHOD /path".
export const served = [];
export const svix = new library.Svix(token, {
  serverUrl,
  fetch: async (url, init) => {
    const response = await fetch(url, init);
    assert.ok(response.status < 500, `${init.method} ${url} answered ${response.status}`);
    if (response.ok) served.push(`${init.method} ${url.pathname}`);
    return response;
  },
});

// has checks the fields that want names.
export function has(got, want) {
  assert.deepEqual(Object.fromEntries(Object.keys(want).map((name) => [name, got[name]])), want);
  return got;
}

// refused checks a status, and the error's code or, for a 422, its location.
export const refused = (request, status, why) =>
  assert.rejects(request, (error) => {
    assert.deepEqual([error.code, status === 422 ? error.body.detail[0].loc.join(".") : error.body?.code], [status, why], JSON.stringify(error.body));
    return true;
  });

export async function eventually(read, ready) {
  for (const deadline = Date.now() + 20_000; ; await sleep(20)) {
    const got = await read();
    if (ready(got)) return got;
    assert.ok(Date.now() < deadline, `gave up waiting at ${JSON.stringify(got)}`);
  }
}

export const times = (n, make) => Promise.all(Array.from({ length: n }, (_, i) => make(i)));
