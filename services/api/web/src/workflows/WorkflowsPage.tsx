import "./workflows.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Activity, CopyPlus, Download, Ellipsis, SearchX, Trash2, Workflow } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, Problem, type Schemas } from "../api/client";
import { everyPage, LIVE, queries } from "../api/queries";
import { useSession } from "../auth/session";
import { fetchDraft } from "../editor/saving";
import { download } from "../editor/transfer";
import { freeId } from "../editor/workflow";
import { ScheduleBadge } from "../schedules/Schedules";
import { IconButton, Menu, MenuItem } from "../ui/controls";
import { Page } from "../ui/Page";
import { RemovalDialog } from "../ui/Removal";
import { Badge, Empty, Loaded } from "../ui/states";
import { useCommonWords, useFormats } from "../ui/words";
import { NameDialog, type Start, Starts } from "./NewWorkflow";
import { useWords } from "./words";

type Summary = Schemas["WorkflowSummary"];

const LIST = ["workflows", "all"];
const SEARCH_FROM = 8;

export function WorkflowsPage() {
  const words = useWords();
  const { may } = useSession();
  const [start, setStart] = useState<Start>();
  const workflows = useQuery({
    ...LIVE,
    queryKey: LIST,
    queryFn: () =>
      everyPage((cursor) => api.GET("/api/v1/workflows", { params: { query: { cursor } } })),
  });
  const onStart = (chosen: Start) => {
    const taken = Object.fromEntries(
      (workflows.data ?? []).map(({ name }) => [name, { type: "" }]),
    );
    setStart({ ...chosen, name: freeId(chosen.name, taken) });
  };
  return (
    <Page title={words.title} hint={words.hint}>
      {may("editor") && <Starts onStart={onStart} />}
      <Loaded query={workflows}>
        {(items) =>
          items.length ? (
            <List items={items} onStart={onStart} />
          ) : (
            <Empty icon={Workflow} title={words.none} hint={words.noneHint} />
          )
        }
      </Loaded>
      {start && may("editor") && <NameDialog start={start} onClose={() => setStart(undefined)} />}
    </Page>
  );
}

function List({ items, onStart }: { items: Summary[]; onStart: (start: Start) => void }) {
  const words = useWords();
  const [query, setQuery] = useState("");
  const found = items
    .filter(({ name }) => name.toLowerCase().includes(query.trim().toLowerCase()))
    .sort((a, b) => Date.parse(b.saved_at) - Date.parse(a.saved_at));
  return (
    <>
      {(items.length >= SEARCH_FROM || query) && (
        <input
          type="search"
          aria-label={words.search}
          placeholder={words.search}
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      )}
      {found.length ? (
        <div className="card table records workflow-list">
          <table>
            <thead>
              <tr>
                <th>{words.name}</th>
                <th>{words.status}</th>
                <th>{words.triggers}</th>
                <th colSpan={2}>{words.saved}</th>
              </tr>
            </thead>
            <tbody>
              {found.map((workflow) => (
                <Row key={workflow.name} workflow={workflow} onStart={onStart} />
              ))}
            </tbody>
          </table>
        </div>
      ) : (
        <Empty icon={SearchX} title={words.noMatch} />
      )}
    </>
  );
}

function Row({ workflow, onStart }: { workflow: Summary; onStart: (start: Start) => void }) {
  const { name, version, changed, chat, urls, schedules, saved_at } = workflow;
  const words = useWords();
  const common = useCommonWords();
  const formats = useFormats();
  const navigate = useNavigate();
  const { org, may } = useSession();
  // The revision that was listed when the dialog opened. A later one is not what was meant.
  const [deleting, setDeleting] = useState<number>();
  const source = async () => (await fetchDraft(name, false)).source;
  const exporting = useMutation({ mutationFn: async () => download(name, await source()) });
  const erase = async () => {
    const params = { path: { name }, query: { revision: deleting } };
    await api.DELETE("/api/v1/workflows/{name}", { params }).catch((error) => {
      if (error instanceof Problem && error.code === "not_found") return;
      if (!(error instanceof Problem && error.code === "conflict")) throw error;
      queries.invalidateQueries({ queryKey: LIST });
      throw new Error(words.changedMeanwhile);
    });
    await queries.invalidateQueries({ queryKey: LIST });
  };
  return (
    <tr>
      <td data-title={words.name}>
        <Link to={`/workflows/${name}`}>{name}</Link>
      </td>
      <td data-title={words.status}>
        <div className="row wrap">
          <Badge tone={version ? "good" : undefined}>
            {version ? words.version(version) : words.draft}
          </Badge>
          {version !== null && changed && <Badge tone="warn">{words.changed}</Badge>}
        </div>
      </td>
      <td data-title={words.triggers}>
        <div className="row wrap muted">
          {chat && <a href={`/chat/${org}/${name}`}>{words.chat}</a>}
          {urls.map((url) => (
            <code key={url}>{url}</code>
          ))}
          {Object.keys(schedules).length > 0 && words.schedule}
          <ScheduleBadge workflow={workflow} />
        </div>
      </td>
      <td className="muted" data-title={words.saved} title={formats.time(saved_at)}>
        {formats.ago(saved_at)}
      </td>
      <td className="number" data-title="">
        <Menu button={<IconButton label={words.actions(name)} icon={Ellipsis} />}>
          <MenuItem icon={Activity} onSelect={() => navigate(`/runs?workflow=${name}`)}>
            {words.runs}
          </MenuItem>
          <MenuItem icon={Download} onSelect={() => exporting.mutate()}>
            {words.export}
          </MenuItem>
          {may("editor") && (
            <>
              <MenuItem
                icon={CopyPlus}
                onSelect={() => onStart({ title: words.duplicate, name, source, original: name })}
              >
                {words.duplicate}
              </MenuItem>
              <MenuItem icon={Trash2} onSelect={() => setDeleting(workflow.revision)}>
                {common.delete}
              </MenuItem>
            </>
          )}
        </Menu>
        {deleting !== undefined && may("editor") && (
          <RemovalDialog
            kind="workflows"
            name={name}
            title={words.delete(name)}
            warning={words.deleteHint}
            onClose={() => setDeleting(undefined)}
            onRemove={erase}
          />
        )}
      </td>
    </tr>
  );
}
