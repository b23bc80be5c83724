import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./controls";
import { useCommonWords } from "./words";

export type Tone = "accent" | "good" | "warn" | "bad";

export function Badge({ tone, children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone ?? ""}`}>{children}</span>;
}

export function Loading() {
  const words = useCommonWords();
  return (
    <div className="state" role="status">
      <LoaderCircle className="spin" />
      {words.loading}
    </div>
  );
}

type EmptyProps = { icon: LucideIcon; title: string; hint?: string; children?: ReactNode };

export function Empty({ icon: Icon, title, hint, children }: EmptyProps) {
  return (
    <div className="state">
      <Icon />
      <h2>{title}</h2>
      {hint && <p>{hint}</p>}
      {children}
    </div>
  );
}

export function Failure({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  const words = useCommonWords();
  return (
    <div className="callout bad row" role="alert">
      <span className="grow">{error.message}</span>
      {onRetry && <Button onClick={onRetry}>{words.retry}</Button>}
    </div>
  );
}

type Query<Data> = { data: Data | undefined; error: Error | null; refetch: () => unknown };

/** A query's loading and error states. Data that is at hand stays, under a failure to refresh. */
export function Loaded<Data>(props: { query: Query<Data>; children: (data: Data) => ReactNode }) {
  const { data, error, refetch } = props.query;
  return (
    <>
      {error && <Failure error={error} onRetry={() => refetch()} />}
      {data === undefined ? !error && <Loading /> : props.children(data)}
    </>
  );
}

type Pages = { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };

export function More({ query }: { query: Pages }) {
  const words = useCommonWords();
  if (!query.hasNextPage) return null;
  return (
    <Button busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
      {words.more}
    </Button>
  );
}
