import "./settings.css";
import { ArrowLeft } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { Button } from "../../ui/controls";
import { Loaded } from "../../ui/states";
import { type BlockType, type Catalog, useCatalog } from "../blocks";
import { type Path, useDraft } from "../draft";
import { iconOf, own } from "../links";
import { useTitles } from "../titles";
import { usesOf, type WorkflowNode } from "../workflow";
import { write } from "./changes";
import { Properties, Settings } from "./collections";
import { Documents } from "./Documents";
import { Described, Fold, Frame } from "./Frame";
import { FormContext, isUnder, useForm, useNotes } from "./form";
import { Generate } from "./Generate";
import { Switch } from "./inputs";
import { useWaitsIn } from "./NotApplied";
import { usersOf } from "./placeholders";
import { RemoteTools } from "./RemoteTools";
import { AnswerShape, openSettings, Resources } from "./resources";
import { Setting } from "./Setting";
import type { Schema } from "./schema";
import { useWords } from "./words";

const DURATION: Schema = { type: ["number", "string"], examples: [30, "10m"] };
const RETRY: Schema = {
  type: "object",
  required: ["times"],
  properties: {
    times: { type: "integer" },
    delay: { ...DURATION, default: 1 },
    max_delay: { ...DURATION, default: 60 },
  },
};
/** What any node may have, whatever its block. */
const COMMON: Record<string, Schema> = {
  label: { type: "string" },
  timeout: DURATION,
  retry: { anyOf: [{ type: "integer" }, RETRY] },
  on_error: { enum: ["fail", "continue", "branch"], default: "fail" },
};
const NOT_SETTINGS = ["type", "next", "uses", "position", ...Object.keys(COMMON)];

export function NodePanel({ id }: { id: string }) {
  const node = useDraft((each) => own(each.nodes, id));
  return (
    <Loaded query={useCatalog()}>
      {(catalog) => node && <Panel key={`${id}/${node.type}`} {...{ id, node, catalog }} />}
    </Loaded>
  );
}

function Panel({ id, node, catalog }: { id: string; node: WorkflowNode; catalog: Catalog }) {
  const words = useWords();
  const titles = useTitles();
  const readOnly = useDraft((each) => each.readOnly);
  const nodes = useDraft((each) => each.nodes);
  const block = own(catalog, node.type);
  const schema = (block?.schema ?? {}) as Schema;
  const set = (path: Path, value: unknown, typing?: boolean) =>
    write(catalog, id, path, value, typing);
  const placed = [
    ...Object.keys({ ...schema.properties, ...node })
      .filter((key) => !NOT_SETTINGS.includes(key) && key !== "written_for")
      .map((key) => [key]),
    ...Object.keys(COMMON).map((key) => [key]),
    ...Object.keys(block?.inputs ?? {}).map((input) => ["uses", input]),
  ];
  const loose = useNotes(id).filter((note) => !placed.some((path) => isUnder(note, path)));
  const Icon = iconOf(node.type);
  const top = useRef<HTMLDivElement>(null);
  // The column may have been scrolled down another node's form.
  useLayoutEffect(() => {
    top.current?.parentElement?.scrollTo(0, 0);
  }, []);
  return (
    <FormContext value={{ id, catalog, set, definitions: schema.$defs ?? {} }}>
      <div ref={top} className="settings node-panel stack">
        <header>
          {usersOf(nodes, id).map((user) => (
            <Button key={user} className="add" icon={ArrowLeft} onClick={() => openSettings(user)}>
              {words.backTo(String(nodes[user]?.label || user))}
            </Button>
          ))}
          <div className="row">
            <span className="emblem">
              <Icon />
            </span>
            <h2 className="grow clip">{String(node.label || titles.title(node.type))}</h2>
            <code className="muted clip">{id}</code>
          </div>
          {block && <p className="muted">{titles.hint(block)}</p>}
        </header>
        {loose.map(({ setting, message, tone }) => (
          <p key={setting + message} className={`callout ${tone}`}>
            <Described text={setting ? `${setting}: ${message}` : message} />
          </p>
        ))}
        <fieldset className="stack" disabled={readOnly}>
          <Own {...{ node, block, schema }} />
          <Common node={node} block={block} />
        </fieldset>
      </div>
    </FormContext>
  );
}

type Props = { node: WorkflowNode; block?: BlockType };

/** Every block is drawn from its schema. A few of Sabar's own add to that. */
function Own({ node, block, schema }: Props & { schema: Schema }) {
  const words = useWords();
  const object = { schema, path: [], value: node };
  const besides = (...keys: string[]) => ({ ...object, without: [...NOT_SETTINGS, ...keys] });
  const { guard, ...usual } = block?.inputs ?? {};
  // An agent's second model only matters to its `guard` setting.
  const isGuarded = node.type !== "agent" || node.guard || usesOf(node).guard;
  const resources = <Resources inputs={guard && isGuarded ? { ...usual, guard } : usual} />;
  switch (node.type) {
    case "agent":
      return (
        <Settings {...besides("instructions", ...historyKeys(node), "allow_images")} main={[]}>
          <div className="instructions">
            <Setting
              schema={{ ...schema.properties?.instructions, default: words.instructionsExample }}
              path={["instructions"]}
              value={node.instructions}
              label={words.instructions}
              hint={words.instructionsHint}
            />
          </div>
          {resources}
          <History node={node} />
          <Properties {...object} keys={["allow_images"]} />
        </Settings>
      );
    case "output_format":
      return (
        <Settings {...besides("schema", "fields")}>
          <AnswerShape schema={schema} node={node} />
        </Settings>
      );
    case "ai_transform":
      return (
        <Settings {...besides("code")} main={["prompt", "sample"]}>
          <Generate node={node} />
          <Properties {...object} keys={["code"]} />
        </Settings>
      );
    case "mcp_tool":
      return (
        <Settings {...besides("description", "effect", "approval")} main={["connection"]}>
          <RemoteTools node={node} />
          <Properties {...object} keys={["description", "effect", "approval"]} />
        </Settings>
      );
    default:
      return (
        <>
          {node.type === "file_search" && <Documents />}
          <Settings {...besides()}>{resources}</Settings>
        </>
      );
  }
}

/** `contextMode` is another spelling. Beside the usual one, it shows as a setting too many. */
const historyKeys = (node: WorkflowNode) =>
  "contextMode" in node && !("context_mode" in node)
    ? ["contextMode", "context_mode"]
    : ["context_mode"];

function History({ node }: Props) {
  const words = useWords();
  const { id, set } = useForm();
  const key = historyKeys(node)[0] as string;
  const notes = useNotes(id).filter((note) => isUnder(note, [key]));
  return (
    <Frame inline label={words.history} hint={words.historyHint} notes={notes}>
      {(aria) => (
        <Switch
          aria={aria}
          label={words.history}
          on={node[key] !== "input"}
          onChange={(on) => set([key], on ? undefined : "input")}
        />
      )}
    </Frame>
  );
}

function Common({ node, block }: Props) {
  const words = useWords();
  const notes = useNotes(useForm().id);
  const waitsIn = useWaitsIn();
  const isStep = block && !block.is_resource && !["note", "trigger"].includes(block.kind);
  const isCalled = ["tool", "model"].includes(block?.kind ?? "");
  const applies = {
    label: true,
    timeout: isStep || isCalled || node.type === "webhook",
    retry: isStep || isCalled,
    on_error: isStep,
  };
  const keys = Object.entries(applies).flatMap(([key, does]) => (does || key in node ? key : []));
  return (
    <Fold
      title={keys.length > 1 ? words.common : words.label}
      count={keys.filter((key) => node[key] != null).length}
      hasError={keys.some((key) => waitsIn([key]) || notes.some((note) => isUnder(note, [key])))}
    >
      <Properties schema={{ properties: COMMON }} path={[]} value={node} keys={keys} />
    </Fold>
  );
}
