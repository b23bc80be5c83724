/** The script that a site includes to embed a chat. It leaves one global, `SabarChat`. */
import type { IdentitySource } from "./identity";
import { Widget } from "./Widget";

/** Filled in by the API, as it serves this script. */
declare const embeddedChat: { title: string; origins: string[] };

declare global {
  interface Window {
    SabarChat?: Pick<Widget, "open" | "close" | "identify" | "remove">;
  }
}

const { title, origins } = embeddedChat;

if (origins.includes(location.origin) || origins.includes("*")) {
  // A site that swaps its pages without a load runs the script again.
  window.SabarChat?.remove();
  const widget = new Widget(document.currentScript as HTMLScriptElement, title);
  window.SabarChat = {
    open: () => widget.open(),
    close: () => widget.close(),
    identify: (source: IdentitySource) => widget.identify(source),
    remove: () => widget.remove(),
  };
} else {
  console.error(`Sabar: add ${location.origin} to the origins of this chat's trigger.`);
}
