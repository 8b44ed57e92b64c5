// Defines <waybill-portal src="LINK">, which shows the Waybill portal in a frame.
// Attributes: src, path, theme, accent, font, radius. Events: waybill-navigate, waybill-expired.
(() => {
  if (customElements.get("waybill-portal")) return;

  const attributes = ["src", "path", "theme", "accent", "font", "radius"];
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  // These bound the pause between two requests for a link, in milliseconds.
  const [firstPause, longestPause] = [2000, 30_000];

  class WaybillPortal extends HTMLElement {
    static observedAttributes = attributes;

    #frame = Object.assign(document.createElement("iframe"), { title: "Webhooks", allow: "clipboard-write" });
    // probe inherits the page's text colour, and its transition tells when that changes.
    #probe = document.createElement("span");
    // link is the last one that the frame was given, and origin the portal's.
    #link;
    #origin;
    #ready = false;
    #listening;
    // asking is the timer of the next request for a link. pause grows until a link has worked.
    #asking;
    #pause = 0;

    constructor() {
      super();
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(`:host { display: block } :host([hidden]) { display: none }
        iframe { display: block; width: 100%; height: 12rem; border: 0; border-radius: 0.5rem }
        span { position: absolute; transition: color 1ms }`);
      this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
      this.shadowRoot.append(this.#probe);
      this.#probe.ontransitionend = () => this.#sendLook();
      this.#frame.onload = () => setTimeout(() => this.#explainSilence(), 3000);
    }

    connectedCallback() {
      // A property that was set before this script loaded is the element's own, and hides the setter.
      for (const name of attributes.filter((name) => Object.hasOwn(this, name))) {
        const value = this[name];
        delete this[name];
        this[name] = value;
      }
      this.#listening = new AbortController();
      const { signal } = this.#listening;
      addEventListener("message", (event) => this.#hear(event), { signal });
      systemDark.addEventListener("change", () => this.#sendLook(), { signal });
      this.#pause = 0;
      this.#askForLink(firstPause); // in case the page's own first request fails
      this.#open();
    }

    disconnectedCallback() {
      this.#listening.abort();
      this.#stopAsking();
      this.#frame.remove();
      this.#listening = this.#link = undefined;
      this.#ready = false;
    }

    attributeChangedCallback(name) {
      if (!this.#listening) return;
      if (name === "src") this.#open();
      else if (name === "path") this.#send({ type: "path", path: this.path });
      else this.#sendLook();
    }

    // open hands a new link to the frame that is there, so that the reader keeps their place.
    #open() {
      const link = this.src.trim();
      if (!link || link === this.#link) return;
      const url = URL.canParse(link, location) && new URL(link, location);
      // The text of a failed request would pass for a relative address, and replace the frame.
      const isLink = url && /^https?:$/.test(url.protocol) && url.searchParams.has("token");
      if (!isLink) return console.error("waybill-portal: src must be a portal link");
      this.#stopAsking();
      this.#link = link;
      if (this.#ready && url.origin === this.#origin) return this.#send({ type: "link", link: url.href, path: this.path });
      [this.#origin, this.#ready] = [url.origin, false];
      url.hash = new URLSearchParams({ ...this.#look(), path: this.path, host: location.origin });
      // Setting the address of a frame that is in the page would add to the page's history.
      this.#frame.remove();
      this.#frame.src = url;
      this.shadowRoot.append(this.#frame);
    }

    #askForLink(pause = this.#pause) {
      this.#asking ??= setTimeout(() => {
        this.#asking = undefined;
        this.#pause = Math.min(Math.max(2 * this.#pause, firstPause), longestPause);
        this.#askForLink();
        this.#emit("waybill-expired");
      }, pause);
    }

    #stopAsking() {
      clearTimeout(this.#asking);
      this.#asking = undefined;
    }

    #emit(name, detail) {
      this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
    }

    #look() {
      const radius = this.radius.trim().replace(/^[\d.]+$/, "$&px");
      this.#frame.style.borderRadius = radius;
      return { theme: this.theme, accent: this.accent, font: this.font, radius, text: getComputedStyle(this).color, system: systemDark.matches ? "dark" : "light" };
    }

    #sendLook() {
      this.#send({ type: "look", look: this.#look() });
    }

    #send(message) {
      if (this.#ready) this.#frame.contentWindow.postMessage(message, this.#origin);
    }

    #hear({ source, origin, data }) {
      if (source !== this.#frame.contentWindow || origin !== this.#origin) return;
      switch (data.type) {
        case "ready":
          this.#ready = true;
          return this.#sendLook();
        case "height":
          return void (this.#frame.style.height = `${data.height}px`);
        case "navigate":
          return this.#emit("waybill-navigate", { path: data.path, title: data.title, replace: data.replace });
        case "expired":
          return this.#askForLink();
        case "working":
          return void (this.#pause = 0);
        case "download": {
          const href = URL.createObjectURL(data.file);
          Object.assign(document.createElement("a"), { href, download: data.name }).click();
          return void setTimeout(URL.revokeObjectURL, 60_000, href);
        }
        case "reveal":
          return this.#reveal(data.top, data.height);
      }
    }

    // reveal scrolls the page, if it must, to something that is top pixels down the frame.
    #reveal(top, height) {
      const y = this.#frame.getBoundingClientRect().top + top;
      if (y >= 0 && y + Math.min(height, innerHeight / 2) < innerHeight - 80) return;
      this.#frame.style.scrollMarginTop = `${(top ? innerHeight / 4 : 80) - top}px`;
      this.#frame.scrollIntoView();
    }

    #explainSilence() {
      if (this.#ready || !this.#listening) return;
      console.error(`waybill-portal: the frame does not answer. Check that WAYBILL_EMBED_ORIGINS lists ${location.origin}, and that the link was made with "embed": true.`);
    }
  }

  for (const name of attributes) {
    Object.defineProperty(WaybillPortal.prototype, name, {
      get() {
        return this.getAttribute(name) ?? "";
      },
      set(value) {
        this.setAttribute(name, value ?? "");
      },
    });
  }
  customElements.define("waybill-portal", WaybillPortal);
})();
