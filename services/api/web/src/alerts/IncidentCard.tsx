import { Link } from "react-router";
import { useFormats } from "../ui/messages";
import { Badge } from "../ui/states";
import { useMessages } from "./messages";
import { type Incident, targetName } from "./queries";

type Problem = Incident["problems"][number];

export function IncidentCard({ incident }: { incident: Incident }) {
  const messages = useMessages();
  const formats = useFormats();
  const { opened_at, ended_at, ending, problems, notices } = incident;
  // Two rules may have found the same. One that still does comes last, and so counts.
  const latest = problems.toSorted((a, b) => Number(!a.well_since) - Number(!b.well_since));
  const byTitle = new Map(latest.map((each): [string, Problem] => [each.title, each]));
  const titles = [...new Set(problems.map((each) => each.title))];
  const rules = [...new Set(problems.map((each) => each.rule))].join(", ");
  const lasted = ended_at && (Date.parse(ended_at) - Date.parse(opened_at)) / 1000;
  return (
    <article className="card stack incident" aria-label={titles[0]}>
      <header className="row wrap muted">
        <Badge tone={ending ? (ending === "recovered" ? "good" : undefined) : "bad"}>
          {ending ? messages.endings[ending] : messages.going}
        </Badge>
        {typeof lasted === "number" && (
          <span>{messages.lasted(formats.time(opened_at), formats.duration(lasted))}</span>
        )}
        <span>{messages.byRules(rules)}</span>
      </header>
      {titles.map((title) => {
        const { message, path, since, well_since } = byTitle.get(title) as Problem;
        return (
          <div key={title}>
            <h3>
              <Link to={path}>{title}</Link>{" "}
              {!ending && well_since && <Badge tone="good">{messages.passed}</Badge>}
            </h3>
            <p>{message}</p>
            <small className="muted">{messages.since(formats.time(since))}</small>
          </div>
        );
      })}
      <div className="stack notices">
        {notices.map((each) => {
          if (each.status === "dropped") return null;
          const isRetrying = each.status === "pending" && each.error;
          const status = isRetrying ? messages.retrying : messages.statuses[each.status];
          const text = messages.notice(messages.notices[each.about], targetName(each), status);
          return each.error ? (
            <p key={text} className={`callout ${isRetrying ? "warn" : "bad"}`}>
              {text}. {each.error}
            </p>
          ) : (
            <small key={text} className="muted">
              {text}
            </small>
          );
        })}
      </div>
    </article>
  );
}
