/** The host page's side of a widget: it opens the panel, and answers the chat in its frame. */
import { type IdentitySource, identityFrom, sourceIn } from "./identity";
import { Memory } from "./memory";
import type { ToFrame, ToHost } from "./protocol";
import { small, View } from "./view";

export class Widget {
  private readonly address: URL;
  private readonly language: "en" | "fr";
  private readonly memory: Memory;
  private readonly view: View;
  private readonly listening = new AbortController();
  private source: IdentitySource;
  private frame?: HTMLIFrameElement;
  private isReady = false;
  private wantsFocus = false;
  private asked = 0;

  constructor(
    private readonly script: HTMLScriptElement,
    private readonly title: string,
  ) {
    this.address = new URL(script.src.replace(/\/widget\.js([?#].*)?$/, ""));
    const spoken = script.dataset.language || document.documentElement.lang || navigator.language;
    this.language = /^fr\b/i.test(spoken) ? "fr" : "en";
    this.memory = new Memory(this.address.href);
    this.source = sourceIn(script);
    this.view = new View(title, this.language);
    this.listen();
    // On a phone it would hide the page that the person has just asked for.
    if (this.memory.isOpen && !small.matches) this.show();
  }

  open() {
    this.show();
    this.wantsFocus = true;
    if (this.isReady) this.focusChat();
  }

  close() {
    const hadFocus = document.activeElement === this.view.element;
    this.memory.isOpen = this.wantsFocus = false;
    this.view.show(false);
    if (hadFocus) this.view.launcher.focus();
    // It may have failed to load, so the next opening tries again.
    if (!this.isReady) {
      this.frame?.remove();
      this.frame = undefined;
    }
  }

  /** Changes who is signed in to the site. With null, nobody is. */
  identify(source: IdentitySource) {
    this.source = source;
    if (!source && this.memory.place?.person) {
      this.memory.place = null;
      this.post({ type: "forget" });
    }
    void this.sendIdentity();
  }

  remove() {
    this.listening.abort();
    this.view.element.remove();
  }

  private listen() {
    const { launcher, exit, panel } = this.view;
    const on = (target: EventTarget | null, type: string, heard: () => unknown) =>
      target?.addEventListener(type, heard, { signal: this.listening.signal });
    on(launcher, "click", () => (panel.open ? this.close() : this.open()));
    on(exit, "click", () => this.close());
    on(panel, "cancel", () => this.close());
    on(small, "change", () => this.view.show(panel.open));
    on(visualViewport, "resize", () => this.view.fit());
    on(visualViewport, "scroll", () => this.view.fit());
    // Someone else may have signed in meanwhile, in another tab or on a later page.
    on(document, "visibilitychange", () => !document.hidden && panel.open && this.sendIdentity());
    addEventListener(
      "message",
      ({ source, origin, data }) => {
        if (source === this.frame?.contentWindow && origin === this.address.origin) this.take(data);
      },
      { signal: this.listening.signal },
    );
  }

  private show() {
    this.memory.isOpen = true;
    if (!this.view.panel.open) this.view.show(true);
    if (this.frame) return void this.sendIdentity();
    this.frame = Object.assign(document.createElement("iframe"), {
      src: this.address.href,
      title: this.title,
      allow: "clipboard-write",
      onload: () => this.start(),
    });
    this.view.panel.append(this.frame);
  }

  private async start() {
    const source = this.source;
    const identity = await identityFrom(source);
    if (source !== this.source) return void this.start();
    const { visitor, place } = this.memory;
    const chosen = this.script.dataset.theme;
    const theme = chosen === "light" || chosen === "dark" ? chosen : "system";
    this.post({ type: "start", visitor, identity, place, theme, language: this.language });
  }

  private async sendIdentity() {
    if (!this.frame) return;
    const turn = ++this.asked;
    const identity = await identityFrom(this.source);
    // A slow answer must not bring back someone who has since signed out.
    if (turn === this.asked) this.post({ type: "identity", identity });
  }

  private take(message: ToHost) {
    if (message.type === "renew") void this.sendIdentity();
    else if (message.type === "close") this.close();
    else if (message.type === "keep") this.memory.place = message.place;
    else if (message.type === "ready") {
      this.isReady = this.view.exit.hidden = true;
      if (this.wantsFocus) this.focusChat();
    }
  }

  private focusChat() {
    this.frame?.focus();
    this.post({ type: "focus" });
  }

  private post(message: ToFrame) {
    this.frame?.contentWindow?.postMessage(message, this.address.origin);
  }
}
