/** What the loader, on the host's page, and the chat, in its frame, post to each other. */

/** A person's place in the chat. The host's tab keeps it, as the frame may have no storage. */
export type Place = { person: string; conversation?: string; draft?: string };

/** A signed identity; null if nobody is signed in; undefined if the site failed to say. */
export type Identity = string | null | undefined;

export type ToFrame =
  | {
      type: "start";
      visitor: string;
      identity: Identity;
      language: "en" | "fr";
      theme: "system" | "light" | "dark";
      place: Place | null;
    }
  | { type: "identity"; identity: Identity }
  | { type: "forget" }
  | { type: "focus" };

export type ToHost =
  { type: "ready" } | { type: "renew" } | { type: "close" } | { type: "keep"; place: Place | null };
