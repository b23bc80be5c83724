import "./workflows.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import {
  Activity,
  CopyPlus,
  Download,
  Ellipsis,
  Pause,
  Play,
  SearchX,
  Trash2,
  Workflow,
} from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, Problem, type Schemas } from "../api/client";
import { fetchAllPages, LIVE_QUERY, queryClient } from "../api/queries";
import { useSession } from "../auth/session";
import { fetchDraft } from "../editor/autosave";
import { download } from "../editor/importExport";
import { freeId } from "../editor/workflow";
import { useMessages as usePauseMessages } from "../pauses/messages";
import { PauseDialog } from "../pauses/PauseDialog";
import { PollBadge } from "../schedules/Polls";
import { ScheduleBadge } from "../schedules/Schedules";
import { IconButton, Menu, MenuItem } from "../ui/controls";
import { DeleteDialog } from "../ui/DeleteButton";
import { useCommonMessages, useFormats } from "../ui/messages";
import { Page } from "../ui/Page";
import { Badge, EmptyState, QueryResult } from "../ui/states";
import { useMessages } from "./messages";
import { NameDialog, type Template, TemplateChoices } from "./NewWorkflow";

type Summary = Schemas["WorkflowSummary"];

const LIST = ["workflows", "all"];
const SEARCH_FROM = 8;

export function WorkflowsPage() {
  const messages = useMessages();
  const { may } = useSession();
  const [start, setStart] = useState<Template>();
  const workflows = useQuery({
    ...LIVE_QUERY,
    queryKey: LIST,
    queryFn: () =>
      fetchAllPages((cursor) => api.GET("/api/v1/workflows", { params: { query: { cursor } } })),
  });
  const onStart = (chosen: Template) => {
    const taken = Object.fromEntries(
      (workflows.data ?? []).map(({ name }) => [name, { type: "" }]),
    );
    setStart({ ...chosen, name: freeId(chosen.name, taken) });
  };
  return (
    <Page title={messages.title} hint={messages.hint}>
      {may("editor") && <TemplateChoices onStart={onStart} />}
      <QueryResult query={workflows}>
        {(items) =>
          items.length ? (
            <List items={items} onStart={onStart} />
          ) : (
            <EmptyState icon={Workflow} title={messages.none} hint={messages.noneHint} />
          )
        }
      </QueryResult>
      {start && may("editor") && <NameDialog start={start} onClose={() => setStart(undefined)} />}
    </Page>
  );
}

function List({ items, onStart }: { items: Summary[]; onStart: (start: Template) => void }) {
  const messages = useMessages();
  const [query, setQuery] = useState("");
  const found = items
    .filter(({ name }) => name.toLowerCase().includes(query.trim().toLowerCase()))
    .sort((a, b) => Date.parse(b.saved_at) - Date.parse(a.saved_at));
  return (
    <>
      {(items.length >= SEARCH_FROM || query) && (
        <input
          type="search"
          aria-label={messages.search}
          placeholder={messages.search}
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      )}
      {found.length ? (
        <div className="card table records workflow-list">
          <table>
            <thead>
              <tr>
                <th>{messages.name}</th>
                <th>{messages.status}</th>
                <th>{messages.triggers}</th>
                <th colSpan={2}>{messages.saved}</th>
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
        <EmptyState icon={SearchX} title={messages.noMatch} />
      )}
    </>
  );
}

function Row({ workflow, onStart }: { workflow: Summary; onStart: (start: Template) => void }) {
  const { name, version, changed, chat, urls, schedules, saved_at, paused } = workflow;
  const messages = useMessages();
  const pauseMessages = usePauseMessages();
  const common = useCommonMessages();
  const formats = useFormats();
  const navigate = useNavigate();
  const { org, may } = useSession();
  // The revision that was listed when the dialog opened. A later one is not what was meant.
  const [deleting, setDeleting] = useState<number>();
  const [pausing, setPausing] = useState(false);
  const waiting = paused ? paused.queued_runs + paused.begun_runs : 0;
  const source = async () => (await fetchDraft(name, false)).source;
  const exporting = useMutation({ mutationFn: async () => download(name, await source()) });
  const erase = async () => {
    const params = { path: { name }, query: { revision: deleting } };
    await api.DELETE("/api/v1/workflows/{name}", { params }).catch((error) => {
      if (error instanceof Problem && error.code === "not_found") return;
      if (!(error instanceof Problem && error.code === "conflict")) throw error;
      queryClient.invalidateQueries({ queryKey: LIST });
      throw new Error(messages.changedMeanwhile);
    });
    await queryClient.invalidateQueries({ queryKey: LIST });
  };
  return (
    <tr>
      <td data-title={messages.name}>
        <Link to={`/workflows/${name}`}>{name}</Link>
      </td>
      <td data-title={messages.status}>
        <div className="row wrap">
          <Badge tone={version ? "good" : undefined}>
            {version ? messages.version(version) : messages.draft}
          </Badge>
          {paused && (
            <Badge tone="bad">
              {waiting ? pauseMessages.pausedWith(formats.number(waiting)) : pauseMessages.paused}
            </Badge>
          )}
          {version !== null && changed && <Badge tone="warn">{messages.changed}</Badge>}
        </div>
      </td>
      <td data-title={messages.triggers}>
        <div className="row wrap muted">
          {chat && <a href={`/chat/${org}/${name}`}>{messages.chat}</a>}
          {urls.map((url) => (
            <code key={url}>{url}</code>
          ))}
          {Object.keys(schedules).length > 0 && messages.schedule}
          <ScheduleBadge workflow={workflow} />
          <PollBadge workflow={workflow} />
        </div>
      </td>
      <td className="muted" data-title={messages.saved} title={formats.time(saved_at)}>
        {formats.ago(saved_at)}
      </td>
      <td className="number" data-title="">
        <Menu button={<IconButton label={messages.actions(name)} icon={Ellipsis} />}>
          <MenuItem icon={Activity} onSelect={() => navigate(`/runs?workflow=${name}`)}>
            {messages.runs}
          </MenuItem>
          <MenuItem icon={Download} onSelect={() => exporting.mutate()}>
            {messages.export}
          </MenuItem>
          {may("editor") && (
            <>
              {version !== null && (
                <MenuItem icon={paused ? Play : Pause} onSelect={() => setPausing(true)}>
                  {paused ? pauseMessages.resume : pauseMessages.pause}
                </MenuItem>
              )}
              <MenuItem
                icon={CopyPlus}
                onSelect={() =>
                  onStart({ title: messages.duplicate, name, source, original: name })
                }
              >
                {messages.duplicate}
              </MenuItem>
              <MenuItem icon={Trash2} onSelect={() => setDeleting(workflow.revision)}>
                {common.delete}
              </MenuItem>
            </>
          )}
        </Menu>
        {pausing && may("editor") && (
          <PauseDialog workflow={workflow} onClose={() => setPausing(false)} />
        )}
        {deleting !== undefined && may("editor") && (
          <DeleteDialog
            kind="workflows"
            name={name}
            title={messages.delete(name)}
            warning={messages.deleteHint}
            onClose={() => setDeleting(undefined)}
            onRemove={erase}
          />
        )}
      </td>
    </tr>
  );
}
