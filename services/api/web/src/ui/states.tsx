import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./controls";
import { useCommonMessages } from "./messages";

export type Tone = "accent" | "good" | "warn" | "bad";

export function Badge({ tone, children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone ?? ""}`}>{children}</span>;
}

export function Loading() {
  const messages = useCommonMessages();
  return (
    <div className="state" role="status">
      <LoaderCircle className="spin" />
      {messages.loading}
    </div>
  );
}

type EmptyProps = { icon: LucideIcon; title: string; hint?: string; children?: ReactNode };

export function EmptyState({ icon: Icon, title, hint, children }: EmptyProps) {
  return (
    <div className="state">
      <Icon />
      <h2>{title}</h2>
      {hint && <p>{hint}</p>}
      {children}
    </div>
  );
}

export function ErrorMessage({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  const messages = useCommonMessages();
  return (
    <div className="callout bad row" role="alert">
      <span className="grow">{error.message}</span>
      {onRetry && <Button onClick={onRetry}>{messages.retry}</Button>}
    </div>
  );
}

type Query<Data> = { data: Data | undefined; error: Error | null; refetch: () => unknown };

/** Shows a query's data, or its loading or error state. Data stays on screen if a refetch fails. */
export function QueryResult<Data>(props: {
  query: Query<Data>;
  children: (data: Data) => ReactNode;
}) {
  const { data, error, refetch } = props.query;
  return (
    <>
      {error && <ErrorMessage error={error} onRetry={() => refetch()} />}
      {data === undefined ? !error && <Loading /> : props.children(data)}
    </>
  );
}

type Pages = { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };

export function LoadMore({ query }: { query: Pages }) {
  const messages = useCommonMessages();
  if (!query.hasNextPage) return null;
  return (
    <Button busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
      {messages.more}
    </Button>
  );
}
