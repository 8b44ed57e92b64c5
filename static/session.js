// Holds a frame's session in memory, and renews it with links from the host.

// A form waits longer than a page, but is not sent when its sender must have forgotten it.
const formPatience = 300_000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Ended is thrown for a request that no session of its account came in time for.
export class Ended extends Error {}

export class Session {
  // current has the token, home, next and theme of the last link that worked.
  current;
  #frame;
  // renewal is set from when the host is asked for a link until one has been traded.
  #renewal;
  // proven is the last session that the server has accepted.
  #proven;

  // frame has tell(message), page(), onEnded(), onUnreachable(), and patience: how long a link may take unnoticed.
  constructor(frame) {
    this.#frame = frame;
  }

  // enter trades a link for a session. If that works, it returns the earlier one, and whether the link was asked for.
  async enter(link) {
    const response = await this.#trade(link);
    if (!response.ok) {
      if (this.#renewal || !this.current) this.#renew();
      return;
    }
    const fresh = await response.json();
    const [earlier, renewal] = [this.current, this.#renewal];
    this.current = fresh;
    this.#renewal = undefined;
    clearTimeout(renewal?.timer);
    renewal?.resolve();
    return { earlier, asked: Boolean(renewal) };
  }

  // A request that was refused did nothing, so it is sent again with the new session. One that
  // was redirected first has done its work, such as ending the session, so only its page is fetched.
  async fetch(url, options = {}) {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    for (;;) {
      const used = this.current;
      const response = await fetch(url, { ...options, headers: { ...options.headers, "Waybill-Embed": used.token, "Waybill-Zone": zone } });
      if (response.status !== 401) {
        if (this.#proven !== used) this.#frame.tell({ type: "working" });
        this.#proven = used;
        return response;
      }
      if (response.redirected) [url, options] = [this.#frame.page() ?? url, {}];
      if (used === this.current) await Promise.race([this.#renew(), sleep(options.body ? formPatience : this.#frame.patience)]);
      if (used === this.current || used.home !== this.current.home) throw new Ended();
    }
  }

  async #trade(link) {
    const token = new URL(link).searchParams.get("token") ?? "";
    for (let pause = 1000; ; pause = Math.min(2 * pause, 30_000)) {
      const response = await fetch("/embed", { method: "POST", body: new URLSearchParams({ token }) }).catch(() => undefined);
      if (response && response.status < 429) return response;
      this.#frame.onUnreachable();
      await sleep(pause);
    }
  }

  // renew asks for a link. embed.js paces the requests, and repeats them until one comes.
  #renew() {
    this.#renewal ??= { ...Promise.withResolvers(), timer: setTimeout(this.#frame.onEnded, this.#frame.patience) };
    this.#frame.tell({ type: "expired" });
    return this.#renewal.promise;
  }
}
