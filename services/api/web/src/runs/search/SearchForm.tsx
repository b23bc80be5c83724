import { Search, SlidersHorizontal, X } from "lucide-react";
import { type SubmitEvent, useId, useState } from "react";
import { Button, Field } from "../../ui/controls";
import { Filter } from "../../ui/Filter";
import { useFormats } from "../../ui/messages";
import { WorkflowFilter } from "../common";
import { useMessages as useRunMessages } from "../messages";
import { type Changes, FURTHER, useRunFilter } from "./filter";
import { useMessages } from "./messages";

const STATUSES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"] as const;
const TEXTS = ["error", "node", "conversation"] as const;
const TIMES = ["since", "until"] as const;
const INSTANT = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

export function SearchForm() {
  const messages = useMessages();
  const runMessages = useRunMessages();
  const { params, change } = useRunFilter();
  const [isOpen, setOpen] = useState(false);
  const asked = params.get("q") ?? "";
  const [draft, setDraft] = useState({ of: asked, text: asked });
  // The address has changed, as on Back.
  if (draft.of !== asked) setDraft({ of: asked, text: asked });
  const hint = useId();
  const statuses = STATUSES.map((each): [string, string] => [each, runMessages.statuses[each]]);

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const further = isOpen ? furtherOf(new FormData(event.currentTarget), params) : {};
    change({ q: draft.text.trim(), ...further });
    if (isOpen) event.currentTarget.querySelector("input")?.focus();
    setOpen(false);
  }

  return (
    <search>
      <form className="stack run-search" onSubmit={submit}>
        <div className="row wrap">
          <input
            type="search"
            className="grow"
            aria-label={messages.searchRuns}
            aria-describedby={hint}
            placeholder={messages.example}
            maxLength={500}
            value={draft.text}
            onChange={({ target: { value } }) => {
              setDraft({ of: asked, text: value });
              if (!value) change({ q: undefined });
            }}
          />
          <Button type="submit" icon={Search}>
            {messages.search}
          </Button>
          <WorkflowFilter />
          <Filter
            name="status"
            label={runMessages.status}
            options={[["", runMessages.anyStatus], ...statuses]}
          />
          <Button icon={SlidersHorizontal} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {messages.moreFilters}
          </Button>
        </div>
        <small id={hint} className="muted">
          {messages.hint}
        </small>
        {isOpen && <FurtherFields key={String(params)} params={params} />}
        <Chips />
      </form>
    </search>
  );
}

function FurtherFields({ params }: { params: URLSearchParams }) {
  const messages = useMessages();
  const { names } = messages;
  const given = (name: string) => params.get(name) ?? "";
  return (
    <div className="card further">
      {TIMES.map((name) => (
        <Field key={name} label={names[name]}>
          <input type="datetime-local" name={name} defaultValue={localTime(given(name))} />
        </Field>
      ))}
      <Field label={names.tag}>
        <input name="tag" placeholder={messages.tagForm} title={messages.tagForm} pattern=".+:.+" />
      </Field>
      <Field label={names.version}>
        <input type="number" name="version" min={1} defaultValue={given("version")} />
      </Field>
      {TEXTS.map((name) => (
        <Field key={name} label={names[name]}>
          <input name={name} defaultValue={given(name)} />
        </Field>
      ))}
      <Field label={names.replaced}>
        <select name="replaced" defaultValue={given("replaced")}>
          <option value="">{messages.replacedShown}</option>
          <option value="false">{messages.replacedHidden}</option>
          <option value="true">{messages.replacedOnly}</option>
        </select>
      </Field>
      <div className="actions">
        <Button type="submit" look="primary">
          {messages.apply}
        </Button>
      </div>
    </div>
  );
}

function furtherOf(form: FormData, params: URLSearchParams): Changes {
  const typed = (name: string) => String(form.get(name) ?? "").trim();
  const changes: Changes = { tag: [...params.getAll("tag"), typed("tag")] };
  for (const name of [...TEXTS, "version", "replaced"] as const) changes[name] = typed(name);
  for (const name of TIMES) {
    // The field cannot show an age such as `2h`, which then stays.
    if (typed(name) === localTime(params.get(name) ?? "")) continue;
    changes[name] = typed(name) && new Date(typed(name)).toISOString();
  }
  return changes;
}

const isInstant = (text: string) => INSTANT.test(text) && !Number.isNaN(Date.parse(text));

/** An instant as a `datetime-local` field takes it. */
function localTime(text: string): string {
  if (!isInstant(text)) return "";
  const at = new Date(text);
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function Chips() {
  const messages = useMessages();
  const formats = useFormats();
  const { params, change, clear } = useRunFilter();
  const set = FURTHER.flatMap((name) =>
    [...new Set(params.getAll(name))].filter(Boolean).map((value) => ({ name, value })),
  );
  if (!set.length) return null;
  const replaced: Record<string, string> = {
    true: messages.replacedOnly,
    false: messages.replacedHidden,
  };
  return (
    <div className="row wrap">
      {set.map(({ name, value }) => {
        const plain = isInstant(value) ? formats.time(value) : value;
        const shown = (name === "replaced" && replaced[value]) || plain;
        const text = messages.condition(messages.names[name], shown);
        return (
          <button
            key={`${name} ${value}`}
            type="button"
            className="badge accent chip"
            aria-label={messages.remove(text)}
            onClick={() => change({ [name]: params.getAll(name).filter((v) => v !== value) })}
          >
            <span className="clip">{text}</span>
            <X />
          </button>
        );
      })}
      <Button look="quiet" onClick={clear}>
        {messages.clear}
      </Button>
    </div>
  );
}
