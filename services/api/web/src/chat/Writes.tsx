import type { Schemas } from "../api/client";
import { useWords } from "./words";

/** What a turn that failed or was stopped had already changed, so that nobody asks for it twice. */
export function Writes({ writes = [] }: { writes?: Schemas["Write"][] }) {
  const words = useWords();
  if (!writes.length) return null;
  return (
    <div className="callout warn chat-writes">
      <ul>
        {writes.map(({ name, outcome, count = 1 }) => (
          <li key={`${outcome}/${name}`}>
            {words.outcomes[outcome]} <code>{name}</code> {count > 1 && words.times(count)}
          </li>
        ))}
      </ul>
      <p>{words.checkFirst}</p>
    </div>
  );
}
