/** Creates and edits, from a node's own panel, the resources that it uses. */
import { Braces, Plus, Settings2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, IconButton, Menu, MenuItem } from "../../ui/controls";
import { Dialog } from "../../ui/dialogs";
import { Select, Switch } from "../../ui/inputs";
import { useBlockTitles } from "../blockTitles";
import type { BlockType } from "../catalog";
import { type Path, useDraft } from "../draft";
import { getOwn, iconOf, targetsOf } from "../links";
import { focusSettings } from "../viewState";
import type { WorkflowNode } from "../workflow";
import {
  addResource,
  disableResource,
  enableResource,
  removeResource,
  writeSetting,
} from "./changes";
import { Properties } from "./collections";
import { FIELDS, hasDuplicateNames, JSON_SCHEMA } from "./fields";
import { FormContext, isUnder, useFieldMessages, useForm } from "./formContext";
import { useLabels } from "./labels";
import { useMessages } from "./messages";
import { Setting } from "./Setting";
import { FieldMessages, SettingFrame } from "./SettingFrame";
import { groupSettings, type Schema } from "./schema";
import { useHasUnappliedIn } from "./UnappliedNotice";

export function openSettings(id: string) {
  useDraft.setState({ selected: [id] });
  focusSettings();
}

function useInput(port: string) {
  const { id, catalog } = useForm();
  const nodes = useDraft((each) => each.nodes);
  const ids = targetsOf(nodes, { key: "uses", from: id, port });
  return {
    ids,
    node: getOwn(nodes, ids[0] ?? ""),
    notes: useFieldMessages(id).filter((note) => isUnder(note, ["uses", port])),
    add: (type: string) => addResource(catalog, id, port, type),
    drop: (to: string) => removeResource(catalog, id, port, to),
    turn: (type: string) =>
      ids[0] ? disableResource(catalog, id, port, ids[0]) : enableResource(catalog, id, port, type),
  };
}

type LinkedResourceProps = {
  port: string;
  /** Of the node that the first change makes, if none is linked. */
  type: string;
  children: (schema: Schema, node: WorkflowNode) => ReactNode;
};

function LinkedResourceForm({ port, type, children }: LinkedResourceProps) {
  const { catalog } = useForm();
  const { ids, node, add } = useInput(port);
  const id = node ? (ids[0] as string) : "";
  const schema = (getOwn(catalog, node?.type ?? type)?.schema ?? {}) as Schema;
  const set = (path: Path, value: unknown, typing?: boolean) =>
    writeSetting(catalog, id || add(type), path, value, typing);
  return (
    <FormContext value={{ id, catalog, set, definitions: schema.$defs ?? {} }}>
      {children(schema, node ?? { type })}
    </FormContext>
  );
}

/** Opens the rest of a resource's settings. It is red if the resource has an error. */
function OpenResourceButton({ id }: { id: string }) {
  const messages = useMessages();
  const hasError = useFieldMessages(id).some((note) => note.tone === "bad");
  return (
    <IconButton
      className={`square ${hasError ? "danger" : ""}`}
      label={messages.settingsOf(id)}
      icon={Settings2}
      onClick={() => openSettings(id)}
    />
  );
}

function ModelSection({ port }: { port: string }) {
  const messages = useMessages();
  const { ids, node, notes } = useInput(port);
  return (
    <section className="stack group">
      <div className="row heading">
        <h3 className="grow">{messages.languageModel}</h3>
        {node && <OpenResourceButton id={ids[0] as string} />}
      </div>
      <FieldMessages notes={notes} />
      <LinkedResourceForm port={port} type="chat_model">
        {(schema, value) => (
          <Properties {...{ schema, value }} path={[]} keys={groupSettings(schema).main} />
        )}
      </LinkedResourceForm>
    </section>
  );
}

function Chip({ id, onRemove }: { id: string; onRemove: () => void }) {
  const messages = useMessages();
  const node = useDraft((each) => getOwn(each.nodes, id));
  const error = useFieldMessages(id).find((note) => note.tone === "bad");
  const Icon = iconOf(node?.type ?? "");
  return (
    <li className={`chip ${error || !node ? "bad" : ""}`}>
      <button
        type="button"
        title={error?.message}
        disabled={!node}
        onClick={() => openSettings(id)}
      >
        <Icon />
        <span className="clip">{String(node?.label || id)}</span>
        {error && <span className="unseen">{messages.hasError}</span>}
      </button>
      <button type="button" aria-label={messages.remove(id)} onClick={onRemove}>
        <X />
      </button>
    </li>
  );
}

function Chips({ port, kind, most }: { port: string; kind: string; most?: number | null }) {
  const messages = useMessages();
  const labels = useLabels();
  const titles = useBlockTitles();
  const { catalog } = useForm();
  const { ids, notes, add, drop } = useInput(port);
  const blocks = Object.values(catalog).filter((block) => block.is_resource && block.kind === kind);
  const isAction = (block: BlockType) => Number(block.type === "tool");
  blocks.sort((one, other) => isAction(other) - isAction(one));
  const label = kind === "tool" ? messages.addTool : `${messages.add}: ${labels.setting(port)}`;
  const menu = ids.length < (most ?? Number.POSITIVE_INFINITY) && (
    <Menu button={<IconButton className="square plus" label={label} icon={Plus} />}>
      {blocks.map((block) => (
        <MenuItem
          key={block.type}
          icon={iconOf(block.type)}
          onSelect={() => openSettings(add(block.type))}
        >
          {titles.title(block.type)}
          <small className="menu-hint">
            {isAction(block) ? messages.actionHint : titles.hint(block)}
          </small>
        </MenuItem>
      ))}
    </Menu>
  );
  const hint = kind === "tool" && !ids.length && messages.toolsHint;
  return (
    <SettingFrame label={labels.setting(port)} tools={menu} {...{ notes, hint }}>
      {() =>
        ids.length > 0 && (
          <ul className="row wrap chips" aria-label={labels.setting(port)}>
            {[...new Set(ids)].map((id) => (
              <Chip key={id} id={id} onRemove={() => drop(id)} />
            ))}
          </ul>
        )
      }
    </SettingFrame>
  );
}

function MemorySection({ port }: { port: string }) {
  const messages = useMessages();
  const { ids, node, notes, turn } = useInput(port);
  const [id] = ids;
  const onChange = () => turn("memory");
  const tools = id && node && <OpenResourceButton id={id} />;
  const { memory } = useForm().catalog;
  const turns = node?.window ?? (memory?.schema as Schema | undefined)?.properties?.window?.default;
  return (
    <SettingFrame
      inline
      label={messages.memory}
      hint={messages.memoryHint(String(turns))}
      {...{ notes, tools }}
    >
      {(aria) => <Switch label={messages.memory} on={Boolean(id)} {...{ aria, onChange }} />}
    </SettingFrame>
  );
}

/** Edits the shape of an answer. An `output_format` has fields or a schema, never both. */
export function OutputSchema({ schema, node }: { schema: Schema; node: WorkflowNode }) {
  const messages = useMessages();
  const { set } = useForm();
  const waitsIn = useHasUnappliedIn();
  const keys = ["fields", "schema"].filter((key) => node[key] != null);
  const fields = node.schema == null && FIELDS.read(node.fields);
  const convert = () =>
    set([], { ...node, fields: undefined, schema: JSON_SCHEMA.write(fields || [], undefined) });
  return (
    <>
      {(keys.length ? keys : ["fields"]).map((key) => (
        <Setting
          key={key}
          schema={schema.properties?.[key] ?? {}}
          path={[key]}
          value={node[key]}
          label={key === "fields" ? messages.fields : messages.schema}
          hint={key === "fields" ? messages.fieldsHint : messages.schemaHint}
        />
      ))}
      {fields && (
        <Button
          className="add"
          icon={Braces}
          disabled={hasDuplicateNames({ fields }) || waitsIn(["fields"])}
          onClick={convert}
        >
          {messages.useSchema}
        </Button>
      )}
    </>
  );
}

function OutputSection({ port }: { port: string }) {
  const messages = useMessages();
  const { ids, node, notes, turn } = useInput(port);
  const [id] = ids;
  const [isOpen, setOpen] = useState(false);
  const inner = useFieldMessages(id ?? "");
  const onChange = (format: string) => {
    if ((format === "json") !== Boolean(id)) turn("output_format");
    setOpen(format === "json");
  };
  const edit = () => (node?.type === "output_format" ? setOpen(true) : openSettings(id as string));
  return (
    <SettingFrame label={messages.output} notes={[...notes, ...inner]}>
      {(aria) => (
        <div className="row">
          <Select
            {...{ aria, onChange }}
            label={messages.output}
            value={id ? "json" : "text"}
            options={[
              ["text", messages.types.str],
              ["json", "JSON"],
            ]}
          />
          {node && (
            <Button icon={Braces} onClick={edit}>
              {messages.editSchema}
            </Button>
          )}
          {isOpen && node && (
            <Dialog wide title={messages.answerSchema} onClose={() => setOpen(false)}>
              <div className="settings stack">
                <LinkedResourceForm port={port} type="output_format">
                  {(schema, value) => <OutputSchema schema={schema} node={value} />}
                </LinkedResourceForm>
              </div>
              <div className="actions">
                <Button look="primary" onClick={() => setOpen(false)}>
                  {messages.done}
                </Button>
              </div>
            </Dialog>
          )}
        </div>
      )}
    </SettingFrame>
  );
}

const SECTIONS = {
  model: ModelSection,
  tools: undefined,
  memory: MemorySection,
  output: OutputSection,
};

/**
 * Shows a node's resources. The usual inputs have a section of their own. Any other shows its
 * resources as chips.
 */
export function Resources({ inputs }: { inputs: BlockType["inputs"] }) {
  const ports = new Set([...Object.keys(SECTIONS), ...Object.keys(inputs)]);
  return [...ports].map((port) => {
    const input = getOwn(inputs, port);
    const Section = input?.most === 1 && input.kind === port && getOwn(SECTIONS, port);
    if (Section) return <Section key={port} port={port} />;
    return input && <Chips key={port} port={port} kind={input.kind} most={input.most} />;
  });
}
