import type { ReactNode } from "react";

export function StatTiles({ figures }: { figures: [name: string, value: ReactNode][] }) {
  return (
    <dl className="tiles">
      {figures.map(([name, value]) => (
        <div key={name} className="card">
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
