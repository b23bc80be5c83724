import { Image } from "lucide-react";
import { memo, type ReactNode } from "react";
import Base, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { useMessages } from "./messages";

const SAFE_SCHEMES = /^(https?:\/\/|mailto:)/i;

/** A link that a model or a tool gave. With an unsafe scheme, only its text is shown. */
export function ExternalLink({ href, children }: { href?: string | null; children?: ReactNode }) {
  if (!href || !SAFE_SCHEMES.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

/**
 * Shows an image as a link. Loading it would send its address, and whatever the model put there, to
 * a stranger.
 */
function ImageLink({ src, alt }: { src?: string; alt?: string }) {
  const messages = useMessages();
  return (
    <ExternalLink href={src}>
      <Image /> {alt || messages.image}
    </ExternalLink>
  );
}

function Table({ children }: { children?: ReactNode }) {
  const messages = useMessages();
  return (
    // biome-ignore lint/a11y: it scrolls, so the keyboard must reach it
    <div className="card table" data-scrolls role="group" aria-label={messages.table} tabIndex={0}>
      <table>{children}</table>
    </div>
  );
}

const PLUGINS = [gfm];
const COMPONENTS: Components = {
  a: ExternalLink,
  img: ImageLink,
  table: Table,
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** Renders a model's Markdown. Raw HTML is shown as the text that it is. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Base remarkPlugins={PLUGINS} components={COMPONENTS}>
        {text}
      </Base>
    </div>
  );
});
