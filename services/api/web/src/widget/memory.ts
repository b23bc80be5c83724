/** What the widget keeps in the host site's own storage, which third-party rules do not block. */
import type { Place } from "./protocol";

type Area = "localStorage" | "sessionStorage";

export class Memory {
  // If the site's storage is refused or full, the chat lasts as long as the page.
  private readonly unstored = new Map<string, string>();

  constructor(private readonly chat: string) {}

  /** The anonymous visitor's token. It is made when the chat is first opened. */
  get visitor(): string {
    const bytes = crypto.getRandomValues(new Uint8Array(32));
    const fresh = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    const token = this.read("localStorage", "visitor") || fresh;
    this.write("localStorage", "visitor", token);
    return token;
  }

  get isOpen(): boolean {
    return this.read("sessionStorage", "open") !== "";
  }

  set isOpen(open: boolean) {
    this.write("sessionStorage", "open", open ? "1" : "");
  }

  get place(): Place | null {
    const stored = new URLSearchParams(this.read("sessionStorage", "place"));
    return stored.has("person") ? (Object.fromEntries(stored) as Place) : null;
  }

  set place(place: Place | null) {
    this.write("sessionStorage", "place", String(new URLSearchParams(place ?? {})));
  }

  private read(area: Area, name: string): string {
    try {
      return this.unstored.get(name) ?? window[area].getItem(`sabar.${name} ${this.chat}`) ?? "";
    } catch {
      return "";
    }
  }

  private write(area: Area, name: string, value: string) {
    const key = `sabar.${name} ${this.chat}`;
    try {
      window[area].removeItem(key);
      if (value) window[area].setItem(key, value);
      this.unstored.delete(name);
    } catch {
      this.unstored.set(name, value);
    }
  }
}
