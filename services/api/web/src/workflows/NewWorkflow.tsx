import { useMutation, useQuery } from "@tanstack/react-query";
import { Bot, LibraryBig, Plus, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { useNavigate } from "react-router";
import { api, Problem, read } from "../api/client";
import { fetchDraft, putDraft } from "../editor/autosave";
import { iconOf } from "../editor/icons";
import { chooseFile, useSourceCheck } from "../editor/importExport";
import { parse, withName } from "../editor/yamlDocument";
import { Field } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { QueryResult } from "../ui/states";
import { useMessages } from "./messages";
import { BLANK_WORKFLOW, newAgent } from "./templates";

export type Template = {
  title: string;
  name: string;
  source: () => string | Promise<string>;
  /** The workflow that is duplicated, whose documents come too. */
  original?: string;
};

export function TemplateChoices({ onStart }: { onStart: (start: Template) => void }) {
  const messages = useMessages();
  const checked = useSourceCheck();
  const [browsing, browse] = useState(false);
  const importing = useMutation({
    mutationFn: async (file: File) => {
      const source = checked(await file.text());
      const name = String(parse(source).get("name") ?? file.name.replace(/\.\w+$/, ""));
      onStart({ title: messages.import, name, source: () => source });
    },
  });
  const agent = {
    title: messages.agent,
    name: messages.agentName,
    source: () => newAgent(messages.instructions),
  };
  const blank = { title: messages.blank, name: messages.blankName, source: () => BLANK_WORKFLOW };
  const ways = [
    [Bot, messages.agent, messages.agentHint, () => onStart(agent)],
    [Plus, messages.blank, messages.blankHint, () => onStart(blank)],
    [LibraryBig, messages.example, messages.exampleHint, () => browse(true)],
    [Upload, messages.import, messages.importHint, () => chooseFile(importing.mutate)],
  ] as const;
  return (
    <div className="starts ways">
      {ways.map(([Icon, title, hint, onClick]) => (
        <button type="button" className="card" key={title} onClick={onClick}>
          <span className="icons">
            <Icon />
          </span>
          <b>{title}</b>
          <small className="muted">{hint}</small>
        </button>
      ))}
      {browsing && (
        <Dialog title={messages.example} onClose={() => browse(false)} wide>
          <Examples
            onStart={(start) => {
              browse(false);
              onStart(start);
            }}
          />
        </Dialog>
      )}
    </div>
  );
}

function Examples({ onStart }: { onStart: (start: Template) => void }) {
  const messages = useMessages();
  const examples = useQuery({
    queryKey: ["examples"],
    queryFn: () => read(api.GET("/api/v1/examples")),
  });
  return (
    <QueryResult query={examples}>
      {({ items }) => (
        <div className="starts">
          {items.map(({ name, description, blocks, source }) => (
            <button
              type="button"
              className="card"
              key={name}
              onClick={() => onStart({ title: messages.example, name, source: () => source })}
            >
              <span className="icons">
                {blocks.slice(0, 7).map((type) => {
                  const Icon = iconOf(type);
                  return <Icon key={type} />;
                })}
              </span>
              <b>{name}</b>
              <small className="muted">{description}</small>
            </button>
          ))}
        </div>
      )}
    </QueryResult>
  );
}

export function NameDialog({ start, onClose }: { start: Template; onClose: () => void }) {
  const messages = useMessages();
  const navigate = useNavigate();
  // By name, the files that this dialog stored, or sent without getting an answer.
  const sent = useRef(new Map<string, string>()).current;
  const store = async (name: string) => {
    const source = withName(await start.source(), name);
    try {
      await putDraft(name, source, 0);
      sent.set(name, source);
    } catch (error) {
      if (error instanceof Problem && (error.status === 0 || error.status >= 500))
        sent.set(name, source);
      if (!(error instanceof Problem && error.code === "conflict")) throw error;
      const isOwn = sent.has(name) && sent.get(name) === (await fetchDraft(name, false)).source;
      if (!isOwn) throw new Error(messages.taken);
    }
  };
  const create = async ({ name = "" }: Record<string, string>) => {
    await store(name);
    if (start.original) {
      const copy = { params: { path: { name } }, body: { original: start.original } };
      await api.POST("/api/v1/workflows/{name}/documents/copy", copy).catch((error) => {
        throw new Error(`${messages.documentsLeft} ${error.message}`);
      });
    }
    await navigate(`/workflows/${name}`);
  };
  return (
    <FormDialog title={start.title} action={messages.create} onClose={onClose} onSubmit={create}>
      <Field label={messages.name} hint={messages.nameHint}>
        <input
          name="name"
          defaultValue={start.name}
          required
          autoComplete="off"
          pattern="[A-Za-z0-9][A-Za-z0-9_.\-]{0,99}"
          title={messages.nameHint}
        />
      </Field>
      {start.original && <p className="muted">{messages.duplicateHint}</p>}
    </FormDialog>
  );
}
