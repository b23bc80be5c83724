import type { ReactNode } from "react";

type PageProps = { title: string; hint?: string; actions?: ReactNode; children: ReactNode };

export function Page({ title, hint, actions, children }: PageProps) {
  return (
    <div className="page stack">
      <title>{`${title} · Sabar`}</title>
      <header className="row wrap">
        <div className="grow">
          <h1>{title}</h1>
          {hint && <p className="muted">{hint}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}
