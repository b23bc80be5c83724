import { structuredPatch } from "diff";
import { useMemo } from "react";
import { useMessages } from "./messages";

/** Shows the lines that differ between two texts, with a few around them. */
export function Diff({ before, after, label }: { before: string; after: string; label: string }) {
  const messages = useMessages();
  const hunks = useMemo(
    () =>
      structuredPatch("", "", before, after, "", "", { context: 3, stripTrailingCr: true }).hunks,
    [before, after],
  );
  if (!hunks.length) return <p className="callout">{messages.same}</p>;
  return (
    // biome-ignore lint/a11y: it scrolls, so the keyboard must reach it
    <div className="diff" role="group" aria-label={label} tabIndex={0}>
      {hunks.map(({ oldStart, lines }) => (
        <pre key={oldStart}>
          {lines.map((line, at) => {
            const Line = line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span";
            // biome-ignore lint/suspicious/noArrayIndexKey: lines have nothing else to tell them apart
            return line[0] !== "\\" && <Line key={at}>{`${line[0]} ${line.slice(1)}`}</Line>;
          })}
        </pre>
      ))}
    </div>
  );
}
