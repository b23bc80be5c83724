/** The launcher and the panel. A shadow root keeps their styles and the host's apart. */
import styles from "./widget.css?inline";

const WORDS = {
  en: { open: "Open the chat", close: "Close the chat" },
  fr: { open: "Ouvrir le chat", close: "Fermer le chat" },
};
const BUBBLE = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z";
const CROSS = "M6 6l12 12M18 6L6 18";

/** On a screen this small the panel covers the page. */
export const small = matchMedia("(max-width: 520px), (max-height: 480px)");

export class View {
  readonly element = document.createElement("sabar-chat");
  readonly launcher = document.createElement("button");
  readonly panel = document.createElement("dialog");
  /** Closes a panel that covers the launcher, until the chat has a button of its own. */
  readonly exit = document.createElement("button");
  private readonly words;

  constructor(title: string, language: keyof typeof WORDS) {
    this.words = WORDS[language];
    // Unlike a style element, this needs no allowance in the host's content security policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    const root = this.element.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.launcher, this.panel);
    this.element.lang = language;
    this.launcher.className = "launcher";
    this.launcher.ariaHasPopup = "dialog";
    this.exit.className = "exit";
    label(this.exit, this.words.close, CROSS);
    this.panel.ariaLabel = title;
    this.panel.append(this.exit);
    this.show(false);
    // Outside the body, it is in none of the page's layouts, and no transform there moves it.
    document.documentElement.append(this.element);
  }

  show(open: boolean) {
    this.panel.close();
    this.panel.classList.toggle("small", small.matches);
    // `show` would take the focus, also when a new page reopens the panel.
    if (open && small.matches) this.panel.showModal();
    else this.panel.open = open;
    this.launcher.ariaExpanded = String(open);
    label(this.launcher, open ? this.words.close : this.words.open, open ? CROSS : BUBBLE);
    this.fit();
  }

  /** Keeps a panel that covers the page above the on-screen keyboard. */
  fit() {
    const seen = small.matches && visualViewport?.scale === 1 ? visualViewport : null;
    this.panel.style.top = seen ? `${seen.offsetTop}px` : "";
    this.panel.style.height = seen ? `${seen.height}px` : "";
  }
}

function label(button: HTMLButtonElement, text: string, drawing: string) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.ariaHidden = "true";
  path.setAttribute("d", drawing);
  svg.append(path);
  button.ariaLabel = button.title = text;
  button.replaceChildren(svg);
}
