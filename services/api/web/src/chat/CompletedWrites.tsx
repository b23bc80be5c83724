import type { Schemas } from "../api/client";
import { useMessages } from "./messages";

/** Lists what a failed or stopped turn had already changed, so that nobody asks for it twice. */
export function CompletedWrites({ writes = [] }: { writes?: Schemas["Write"][] }) {
  const messages = useMessages();
  if (!writes.length) return null;
  return (
    <div className="callout warn chat-writes">
      <ul>
        {writes.map(({ name, outcome, count = 1 }) => (
          <li key={`${outcome}/${name}`}>
            {messages.outcomes[outcome]} <code>{name}</code> {count > 1 && messages.times(count)}
          </li>
        ))}
      </ul>
      <p>{messages.checkFirst}</p>
    </div>
  );
}
