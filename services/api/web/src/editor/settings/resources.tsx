/** The resources that a node uses, made and edited from its own panel. */
import { Braces, Plus, Settings2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, IconButton, Menu, MenuItem } from "../../ui/controls";
import { Dialog } from "../../ui/dialogs";
import type { BlockType } from "../blocks";
import { type Path, useDraft } from "../draft";
import { iconOf, own, targetsOf } from "../links";
import { useTitles } from "../titles";
import { focusSettings } from "../view";
import type { WorkflowNode } from "../workflow";
import { addResource, dropResource, switchOff, switchOn, write } from "./changes";
import { Properties } from "./collections";
import { Frame, Notes } from "./Frame";
import { FIELDS, hasTwins, JSON_SCHEMA } from "./fields";
import { FormContext, isUnder, useForm, useNotes } from "./form";
import { Select, Switch } from "./inputs";
import { useLabels } from "./labels";
import { useWaitsIn } from "./NotApplied";
import { Setting } from "./Setting";
import { arranged, type Schema } from "./schema";
import { useWords } from "./words";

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
    node: own(nodes, ids[0] ?? ""),
    notes: useNotes(id).filter((note) => isUnder(note, ["uses", port])),
    add: (type: string) => addResource(catalog, id, port, type),
    drop: (to: string) => dropResource(catalog, id, port, to),
    turn: (type: string) =>
      ids[0] ? switchOff(catalog, id, port, ids[0]) : switchOn(catalog, id, port, type),
  };
}

type LinkedProps = {
  port: string;
  /** Of the node that the first change makes, if none is linked. */
  type: string;
  children: (schema: Schema, node: WorkflowNode) => ReactNode;
};

function Linked({ port, type, children }: LinkedProps) {
  const { catalog } = useForm();
  const { ids, node, add } = useInput(port);
  const id = node ? (ids[0] as string) : "";
  const schema = (own(catalog, node?.type ?? type)?.schema ?? {}) as Schema;
  const set = (path: Path, value: unknown, typing?: boolean) =>
    write(catalog, id || add(type), path, value, typing);
  return (
    <FormContext value={{ id, catalog, set, definitions: schema.$defs ?? {} }}>
      {children(schema, node ?? { type })}
    </FormContext>
  );
}

/** The way to the rest of a resource's settings, in red if it has an error. */
function Open({ id }: { id: string }) {
  const words = useWords();
  const hasError = useNotes(id).some((note) => note.tone === "bad");
  return (
    <IconButton
      className={`square ${hasError ? "danger" : ""}`}
      label={words.settingsOf(id)}
      icon={Settings2}
      onClick={() => openSettings(id)}
    />
  );
}

function Model({ port }: { port: string }) {
  const words = useWords();
  const { ids, node, notes } = useInput(port);
  return (
    <section className="stack group">
      <div className="row heading">
        <h3 className="grow">{words.languageModel}</h3>
        {node && <Open id={ids[0] as string} />}
      </div>
      <Notes notes={notes} />
      <Linked port={port} type="chat_model">
        {(schema, value) => (
          <Properties {...{ schema, value }} path={[]} keys={arranged(schema).main} />
        )}
      </Linked>
    </section>
  );
}

function Chip({ id, onRemove }: { id: string; onRemove: () => void }) {
  const words = useWords();
  const node = useDraft((each) => own(each.nodes, id));
  const error = useNotes(id).find((note) => note.tone === "bad");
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
        {error && <span className="unseen">{words.hasError}</span>}
      </button>
      <button type="button" aria-label={words.remove(id)} onClick={onRemove}>
        <X />
      </button>
    </li>
  );
}

function Chips({ port, kind, most }: { port: string; kind: string; most?: number | null }) {
  const words = useWords();
  const labels = useLabels();
  const titles = useTitles();
  const { catalog } = useForm();
  const { ids, notes, add, drop } = useInput(port);
  const blocks = Object.values(catalog).filter((block) => block.is_resource && block.kind === kind);
  const isAction = (block: BlockType) => Number(block.type === "tool");
  blocks.sort((one, other) => isAction(other) - isAction(one));
  const label = kind === "tool" ? words.addTool : `${words.add}: ${labels.setting(port)}`;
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
            {isAction(block) ? words.actionHint : titles.hint(block)}
          </small>
        </MenuItem>
      ))}
    </Menu>
  );
  const hint = kind === "tool" && !ids.length && words.toolsHint;
  return (
    <Frame label={labels.setting(port)} tools={menu} {...{ notes, hint }}>
      {() =>
        ids.length > 0 && (
          <ul className="row wrap chips" aria-label={labels.setting(port)}>
            {[...new Set(ids)].map((id) => (
              <Chip key={id} id={id} onRemove={() => drop(id)} />
            ))}
          </ul>
        )
      }
    </Frame>
  );
}

function Memory({ port }: { port: string }) {
  const words = useWords();
  const { ids, node, notes, turn } = useInput(port);
  const [id] = ids;
  const onChange = () => turn("memory");
  const tools = id && node && <Open id={id} />;
  const { memory } = useForm().catalog;
  const turns = node?.window ?? (memory?.schema as Schema | undefined)?.properties?.window?.default;
  return (
    <Frame inline label={words.memory} hint={words.memoryHint(String(turns))} {...{ notes, tools }}>
      {(aria) => <Switch label={words.memory} on={Boolean(id)} {...{ aria, onChange }} />}
    </Frame>
  );
}

/** An `output_format` has fields or a schema, never both. */
export function AnswerShape({ schema, node }: { schema: Schema; node: WorkflowNode }) {
  const words = useWords();
  const { set } = useForm();
  const waitsIn = useWaitsIn();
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
          label={key === "fields" ? words.fields : words.schema}
          hint={key === "fields" ? words.fieldsHint : words.schemaHint}
        />
      ))}
      {fields && (
        <Button
          className="add"
          icon={Braces}
          disabled={hasTwins({ fields }) || waitsIn(["fields"])}
          onClick={convert}
        >
          {words.useSchema}
        </Button>
      )}
    </>
  );
}

function Output({ port }: { port: string }) {
  const words = useWords();
  const { ids, node, notes, turn } = useInput(port);
  const [id] = ids;
  const [isOpen, setOpen] = useState(false);
  const inner = useNotes(id ?? "");
  const onChange = (format: string) => {
    if ((format === "json") !== Boolean(id)) turn("output_format");
    setOpen(format === "json");
  };
  const edit = () => (node?.type === "output_format" ? setOpen(true) : openSettings(id as string));
  return (
    <Frame label={words.output} notes={[...notes, ...inner]}>
      {(aria) => (
        <div className="row">
          <Select
            {...{ aria, onChange }}
            label={words.output}
            value={id ? "json" : "text"}
            options={[
              ["text", words.types.str],
              ["json", "JSON"],
            ]}
          />
          {node && (
            <Button icon={Braces} onClick={edit}>
              {words.editSchema}
            </Button>
          )}
          {isOpen && node && (
            <Dialog wide title={words.answerSchema} onClose={() => setOpen(false)}>
              <div className="settings stack">
                <Linked port={port} type="output_format">
                  {(schema, value) => <AnswerShape schema={schema} node={value} />}
                </Linked>
              </div>
              <div className="actions">
                <Button look="primary" onClick={() => setOpen(false)}>
                  {words.done}
                </Button>
              </div>
            </Dialog>
          )}
        </div>
      )}
    </Frame>
  );
}

const SECTIONS = { model: Model, tools: undefined, memory: Memory, output: Output };

/** The usual inputs have a section of their own. Any other shows its resources as chips. */
export function Resources({ inputs }: { inputs: BlockType["inputs"] }) {
  const ports = new Set([...Object.keys(SECTIONS), ...Object.keys(inputs)]);
  return [...ports].map((port) => {
    const input = own(inputs, port);
    const Section = input?.most === 1 && input.kind === port && own(SECTIONS, port);
    if (Section) return <Section key={port} port={port} />;
    return input && <Chips key={port} port={port} kind={input.kind} most={input.most} />;
  });
}
