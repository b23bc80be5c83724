import "./settings.css";
import { ArrowLeft } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { Link } from "react-router";
import { useMessages as useStoreMessages } from "../../store/messages";
import { Button } from "../../ui/controls";
import { Switch } from "../../ui/inputs";
import { QueryResult } from "../../ui/states";
import { useBlockTitles } from "../blockTitles";
import { type BlockType, type Catalog, isChannel, triggerModeOf, useCatalog } from "../catalog";
import { ChannelGuide, ChannelSummary } from "../channels/ChannelGuide";
import { type Path, useDraft } from "../draft";
import { getOwn, iconOf } from "../links";
import { usesOf, type WorkflowNode } from "../workflow";
import { writeSetting } from "./changes";
import { Properties, Settings } from "./collections";
import { Documents } from "./Documents";
import { FormContext, isUnder, useFieldMessages, useForm } from "./formContext";
import { GenerateCode } from "./GenerateCode";
import { useFormWords } from "./help";
import { useMessages } from "./messages";
import { OfferedOperations } from "./OfferedOperations";
import { usersOf } from "./placeholders";
import { RemoteTools } from "./RemoteTools";
import { OutputSchema, openSettings, Resources } from "./resources";
import { Setting } from "./Setting";
import { Collapsible, HelpText, SettingFrame } from "./SettingFrame";
import type { Schema } from "./schema";
import { TriggerStatus } from "./TriggerStatus";
import { useHasUnappliedIn } from "./UnappliedNotice";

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
/** The settings that any node may have, whatever its block. */
const COMMON_SETTINGS: Record<string, Schema> = {
  label: { type: "string" },
  timeout: DURATION,
  retry: { anyOf: [{ type: "integer" }, RETRY] },
  on_error: { enum: ["fail", "continue", "branch"], default: "fail" },
};
const NOT_SETTINGS = ["type", "next", "uses", "position", ...Object.keys(COMMON_SETTINGS)];

export function NodePanel({ id }: { id: string }) {
  const node = useDraft((each) => getOwn(each.nodes, id));
  return (
    <QueryResult query={useCatalog()}>
      {(catalog) => node && <Panel key={`${id}/${node.type}`} {...{ id, node, catalog }} />}
    </QueryResult>
  );
}

function Panel({ id, node, catalog }: { id: string; node: WorkflowNode; catalog: Catalog }) {
  const messages = useMessages();
  const titles = useBlockTitles();
  const readOnly = useDraft((each) => each.readOnly);
  const nodes = useDraft((each) => each.nodes);
  const block = getOwn(catalog, node.type);
  const schema = (block?.schema ?? {}) as Schema;
  const set = (path: Path, value: unknown, typing?: boolean) =>
    writeSetting(catalog, id, path, value, typing);
  const placed = [
    ...Object.keys({ ...schema.properties, ...node })
      .filter((key) => !NOT_SETTINGS.includes(key) && key !== "written_for")
      .map((key) => [key]),
    ...Object.keys(COMMON_SETTINGS).map((key) => [key]),
    ...Object.keys(block?.inputs ?? {}).map((input) => ["uses", input]),
  ];
  const loose = useFieldMessages(id).filter((note) => !placed.some((path) => isUnder(note, path)));
  const { worded } = useFormWords({ schema, path: [], value: node, label: "" }, schema.$defs);
  const mode = triggerModeOf(block);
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
              {messages.backTo(String(nodes[user]?.label || user))}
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
        {isChannel(block) && <ChannelSummary id={id} />}
        {loose.map(({ setting, message, tone }) => (
          <p key={setting + message} className={`callout ${tone}`}>
            <HelpText text={setting ? `${setting}: ${worded(message)}` : worded(message)} />
          </p>
        ))}
        <fieldset className="stack" disabled={readOnly}>
          <BlockSettings {...{ node, block, schema }} />
          <CommonSettings node={node} block={block} />
        </fieldset>
        {mode &&
          (isChannel(block) ? <ChannelGuide id={id} /> : <TriggerStatus {...{ id, mode }} />)}
      </div>
    </FormContext>
  );
}

type Props = { node: WorkflowNode; block?: BlockType };

/** Draws a block's settings from its schema. A few built-in blocks add to that. */
function BlockSettings({ node, block, schema }: Props & { schema: Schema }) {
  const messages = useMessages();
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
              schema={{ ...schema.properties?.instructions, default: messages.instructionsExample }}
              path={["instructions"]}
              value={node.instructions}
              label={messages.instructions}
              hint={messages.instructionsHint}
            />
          </div>
          {resources}
          <HistorySettings node={node} />
          <Properties {...object} keys={["allow_images"]} />
        </Settings>
      );
    case "output_format":
      return (
        <Settings {...besides("schema", "fields")}>
          <OutputSchema schema={schema} node={node} />
        </Settings>
      );
    case "ai_transform":
      return (
        <Settings {...besides("code")} main={["prompt", "sample"]}>
          <GenerateCode node={node} />
          <Properties {...object} keys={["code"]} />
        </Settings>
      );
    case "email_trigger": {
      // Without a connection to send it, there is no reply to turn on or off.
      const hidden = node.reply_with || "reply" in node ? [] : ["reply"];
      return <Settings {...besides(...hidden)} />;
    }
    case "mcp_tool":
      return (
        <Settings {...besides("description", "effect", "approval")} main={["connection"]}>
          <RemoteTools node={node} />
          <Properties {...object} keys={["description", "effect", "approval"]} />
        </Settings>
      );
    case "api_tool":
      return (
        <Settings {...besides("description", "include", "exclude")} main={["connection"]}>
          <OfferedOperations node={node} />
          <Properties {...object} keys={["description"]} />
        </Settings>
      );
    default:
      return (
        <>
          {node.type === "file_search" && <Documents />}
          <Settings {...besides()}>{resources}</Settings>
          {node.type === "store" && <StoreLink node={node} />}
        </>
      );
  }
}

function StoreLink({ node }: Props) {
  const workflow = useDraft((each) => each.name);
  const query = (node.scope ?? "workflow") === "workflow" ? `?workflow=${workflow}` : "";
  return <Link to={`/store${query}`}>{useStoreMessages().see}</Link>;
}

/**
 * The keys of an agent's history settings. `contextMode` is another spelling. Beside the usual one,
 * it shows as a setting too many.
 */
const historyKeys = (node: WorkflowNode) =>
  "contextMode" in node && !("context_mode" in node)
    ? ["contextMode", "context_mode"]
    : ["context_mode"];

function HistorySettings({ node }: Props) {
  const messages = useMessages();
  const { id, set } = useForm();
  const key = historyKeys(node)[0] as string;
  const notes = useFieldMessages(id).filter((note) => isUnder(note, [key]));
  return (
    <SettingFrame inline label={messages.history} hint={messages.historyHint} notes={notes}>
      {(aria) => (
        <Switch
          aria={aria}
          label={messages.history}
          on={node[key] !== "input"}
          onChange={(on) => set([key], on ? undefined : "input")}
        />
      )}
    </SettingFrame>
  );
}

function CommonSettings({ node, block }: Props) {
  const messages = useMessages();
  const notes = useFieldMessages(useForm().id);
  const waitsIn = useHasUnappliedIn();
  const isStep = block && !block.is_resource && !["note", "trigger"].includes(block.kind);
  const isCalled = ["tool", "model"].includes(block?.kind ?? "");
  const applies = {
    label: true,
    timeout: isStep || isCalled || triggerModeOf(block),
    retry: isStep || isCalled,
    on_error: isStep,
  };
  const keys = Object.entries(applies).flatMap(([key, does]) => (does || key in node ? key : []));
  return (
    <Collapsible
      title={keys.length > 1 ? messages.common : messages.label}
      count={keys.filter((key) => node[key] != null).length}
      hasError={keys.some((key) => waitsIn([key]) || notes.some((note) => isUnder(note, [key])))}
    >
      <Properties schema={{ properties: COMMON_SETTINGS }} path={[]} value={node} keys={keys} />
    </Collapsible>
  );
}
