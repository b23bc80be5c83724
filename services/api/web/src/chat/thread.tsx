/** The components of a message thread, shared by the chat page and the editor's test panel. */
import "./thread.css";
import { useMutation } from "@tanstack/react-query";
import { FileText, LoaderCircle } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import type { Schemas } from "../api/client";
import { GuardedButton } from "../ui/GuardedButton";
import { usePreferences } from "../ui/preferences";
import { FileImage, FileLink } from "./files";
import { ExternalLink } from "./Markdown";
import { useMessages } from "./messages";

export type FileRef = Schemas["FileRef"];
type FileUrl = (file: string) => string;

const IMAGE = /^image\/(png|jpeg|gif|webp)\b/;
const NEAR_THE_END = 60;

/**
 * A scrolling thread that keeps its end in view, unless the reader has scrolled up since `pin`
 * changed.
 */
export function Thread({ pin, children }: { pin: unknown; children: ReactNode }) {
  const messages = useMessages();
  const box = useRef<HTMLDivElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new `pin` goes back to the end
  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    let follows = true;
    let top = 0;
    const scrolled = () => {
      const left = element.scrollHeight - element.scrollTop - element.clientHeight;
      follows = left < NEAR_THE_END || (follows && element.scrollTop >= top);
      top = element.scrollTop;
    };
    const growth = new ResizeObserver(() => follows && element.scrollTo(0, element.scrollHeight));
    growth.observe(element);
    growth.observe(element.firstElementChild as Element);
    element.addEventListener("scroll", scrolled);
    return () => {
      growth.disconnect();
      element.removeEventListener("scroll", scrolled);
    };
  }, [pin]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div ref={box} className="thread" role="log" aria-label={messages.conversation} tabIndex={0}>
      <div className="stack">{children}</div>
    </div>
  );
}

export function UserMessage({ text }: { text: string }) {
  return text ? <p className="said">{text}</p> : null;
}

export function WorkingIndicator() {
  const messages = useMessages();
  return (
    <p className="row muted">
      <LoaderCircle className="spin" /> {messages.working}
    </p>
  );
}

export function Files(props: { files?: FileRef[]; address: FileUrl; sent?: boolean }) {
  const language = usePreferences((each) => each.language);
  if (!props.files?.length) return null;
  const size = (bytes: number) => {
    const [unit, per] = bytes < 1e6 ? ["kilobyte", 1e3] : ["megabyte", 1e6];
    const options = { style: "unit", unit, maximumFractionDigits: 1 } as const;
    return Math.max(bytes / per, 0.1).toLocaleString(language, options);
  };
  return (
    <div className={`files row wrap${props.sent ? " sent" : ""}`}>
      {props.files.map(({ file, name, content_type, size: bytes }) =>
        IMAGE.test(content_type) ? (
          <FileLink key={file} url={props.address(file)} name={name}>
            <FileImage url={props.address(file)} name={name} />
          </FileLink>
        ) : (
          <FileLink key={file} className="file-chip" url={props.address(file)} name={name}>
            <FileText />
            <span className="clip">{name}</span>
            <small className="muted">{size(bytes)}</small>
          </FileLink>
        ),
      )}
    </div>
  );
}

export function Sources(props: { citations?: Schemas["Citation"][]; address: FileUrl }) {
  const messages = useMessages();
  if (!props.citations?.length) return null;
  return (
    <div className="sources">
      <h3 className="muted">{messages.sources}</h3>
      <ol>
        {props.citations.map(({ title, url, file, place }) => (
          <li key={[title, url, file, place].join()}>
            {file ? (
              <a href={props.address(file)} download>
                {title}
              </a>
            ) : (
              <ExternalLink href={url}>{title || url}</ExternalLink>
            )}
            {place && <span className="muted">, {place}</span>}
          </li>
        ))}
      </ol>
    </div>
  );
}

export function Choices(props: {
  choices?: string[];
  onChoose: (one: string) => Promise<unknown>;
}) {
  const messages = useMessages();
  const choose = useMutation({ mutationFn: props.onChoose });
  if (!props.choices?.length) return null;
  return (
    <fieldset
      className="suggestions row wrap"
      aria-label={messages.choices}
      disabled={choose.isPending}
    >
      {[...new Set(props.choices)].map((choice) => (
        <GuardedButton key={choice} onClick={() => choose.mutate(choice)}>
          {choice}
        </GuardedButton>
      ))}
    </fieldset>
  );
}
