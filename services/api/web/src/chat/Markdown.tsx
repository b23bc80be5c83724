import { Image } from "lucide-react";
import { memo, type ReactNode } from "react";
import Base, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { useWords } from "./words";

const SAFE = /^(https?:\/\/|mailto:)/i;

/** An address that a model or a tool gave. With any other scheme, only its text is left. */
export function OutsideLink({ href, children }: { href?: string | null; children?: ReactNode }) {
  if (!href || !SAFE.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

/** Loading it would send its address, and whatever the model put there, to a stranger. */
function ImageLink({ src, alt }: { src?: string; alt?: string }) {
  const words = useWords();
  return (
    <OutsideLink href={src}>
      <Image /> {alt || words.image}
    </OutsideLink>
  );
}

function Table({ children }: { children?: ReactNode }) {
  const words = useWords();
  return (
    // biome-ignore lint/a11y: it scrolls, so the keyboard must reach it
    <div className="card table" data-scrolls role="group" aria-label={words.table} tabIndex={0}>
      <table>{children}</table>
    </div>
  );
}

const PLUGINS = [gfm];
const COMPONENTS: Components = {
  a: OutsideLink,
  img: ImageLink,
  table: Table,
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** Raw HTML is shown as the text that it is. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Base remarkPlugins={PLUGINS} components={COMPONENTS}>
        {text}
      </Base>
    </div>
  );
});
