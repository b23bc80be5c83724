/** Where unsent text outlasts a reload or a new sign-in. */
export type Draft = { read: () => string; write: (text: string) => void };

/** A draft in this tab's storage. */
export function tabDraft(key: string): Draft {
  return {
    read: () => sessionStorage.getItem(key) ?? "",
    write(text) {
      // A storage that is full must not keep a long text from being sent.
      try {
        sessionStorage.setItem(key, text);
      } catch {
        sessionStorage.removeItem(key);
      }
    },
  };
}
