// The key. It lasts as long as the console is open in some tab, unless the user asks for longer.

const NAME = "nullsight-key";

class Session extends EventTarget {
  key = sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
  /** Why the last session ended, if the user did not end it. */
  reason = "";
  #tabs = new BroadcastChannel(NAME);

  constructor() {
    super();
    this.#tabs.onmessage = ({ data }) => {
      if (data.wanted && this.key) this.#tabs.postMessage({ key: this.key });
      if (data.key && !this.key) this.start(data.key, false);
      if (data.ended) this.forget();
    };
    if (!this.key && !location.hash.startsWith("#key=")) this.#tabs.postMessage({ wanted: true });
  }

  start(key, remember) {
    sessionStorage.setItem(NAME, key);
    if (remember) localStorage.setItem(NAME, key);
    else if (localStorage.getItem(NAME) !== key) localStorage.removeItem(NAME); // or a new tab would open another project
    this.#change(key, "");
  }

  /** In every tab. */
  end() {
    this.#tabs.postMessage({ ended: true });
    localStorage.removeItem(NAME);
    this.forget();
  }

  forget(reason = "") {
    sessionStorage.removeItem(NAME);
    if (localStorage.getItem(NAME) === this.key) localStorage.removeItem(NAME);
    this.#change(null, reason);
  }

  #change(key, reason) {
    Object.assign(this, { key, reason });
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
