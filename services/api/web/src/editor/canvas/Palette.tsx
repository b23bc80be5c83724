import { type KeyboardEvent, useEffect, useId, useState } from "react";
import { Dialog } from "../../ui/dialogs";
import { useBlockTitles } from "../blockTitles";
import type { BlockType, Catalog } from "../catalog";
import { useDraft } from "../draft";
import { blockOf, getOwn, iconOf, type Link, linkErrorOf } from "../links";
import { useMessages } from "../messages";
import { searchWordsOf } from "../searchWords";
import { DEFAULT_PORT } from "../workflow";
import { useMessages as useCanvasMessages } from "./messages";

const GROUPS = [
  "trigger",
  "agent",
  "action",
  "app",
  "data",
  "flow",
  "tool",
  "resource",
  "existing",
] as const;
/** The built-in actions that have a narrower group than "action". */
const ACTION_GROUPS = {
  app: ["calendar", "drive", "gmail", "send_email", "send_message", "sheets"],
  data: ["extract_text", "sql", "store", "table", "transcribe"],
};
const MAX_NODES = 30;

type Choice = { type: string; id?: string };
type Option = Choice & {
  title: string;
  hint: string;
  kind?: string;
  group: (typeof GROUPS)[number];
};
type PaletteProps = {
  catalog: Catalog;
  /** Only what can be linked from there is offered. */
  outlet?: Omit<Link, "to">;
  onChoose: (choice: Choice) => void;
  onClose: () => void;
};

const normalize = (text: string) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function groupOf({ type, kind, is_resource }: BlockType): Option["group"] {
  const narrower = (["app", "data"] as const).find((each) => ACTION_GROUPS[each].includes(type));
  if (narrower) return narrower;
  return GROUPS.find((group) => group === kind) ?? (is_resource ? "resource" : "flow");
}

function useOptions({ catalog, outlet }: PaletteProps, query: string): Option[] {
  const { title, hint } = useBlockTitles();
  const { nodes, readOnly } = useDraft.getState();
  const input = outlet && getOwn(blockOf(nodes, catalog, outlet.from)?.inputs ?? {}, outlet.port);
  const fits = (block: BlockType) =>
    outlet?.key === "uses"
      ? block.is_resource && block.kind === input?.kind
      : !outlet || !(block.is_resource || block.kind === "trigger");
  const blocks = Object.values(catalog)
    .filter((block) => !readOnly && fits(block))
    .map((block) => ({
      ...block,
      title: title(block.type),
      hint: hint(block),
      group: groupOf(block),
    }))
    .sort((a, b) => a.title.localeCompare(b.title));
  const existing = Object.entries(nodes).map(([id, { type }]) => {
    const kind = getOwn(catalog, type)?.kind;
    return { id, type, kind, title: id, hint: title(type), group: "existing" as const };
  });
  const terms = normalize(query).split(/\s+/).filter(Boolean);
  const matches = (text: string) => terms.every((term) => normalize(text).includes(term));
  const rank = (option: Option) => {
    if (!terms.length) return 0;
    if ([option.title, option.id ?? option.type].map(normalize).includes(terms.join(" "))) return 0;
    return matches(`${option.title} ${option.id ?? option.type}`) ? 1 : 2;
  };
  const isFound = ({ title, type, hint }: Option) =>
    matches(`${title} ${type} ${hint} ${searchWordsOf(type)}`);
  const linkable = existing
    .filter(isFound)
    .filter(({ id }) => !outlet || !linkErrorOf(nodes, catalog, { ...outlet, to: id }));
  const best = (a: Option, b: Option) =>
    rank(a) - rank(b) || GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group);
  return [...blocks.filter(isFound), ...linkable.sort(best).slice(0, MAX_NODES)].sort(best);
}

/** The searchable menu of blocks to add, and of nodes to go to or link. */
export function Palette(props: PaletteProps) {
  const { outlet, onChoose, onClose } = props;
  const messages = useMessages();
  const { inputs } = useCanvasMessages();
  const list = useId();
  const [query, setQuery] = useState("");
  const [active, setActive] = useState(0);
  const options = useOptions(props, query);
  useEffect(() => {
    document.getElementById(`${list}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [list, active]);
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const option = options[active];
    if (!option || event.nativeEvent.isComposing || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    if (step) setActive((active + step + options.length) % options.length);
    else onChoose(option);
  };
  let title = messages.add;
  if (outlet?.key === "uses")
    title = `${outlet.from} · ${getOwn(inputs, outlet.port) ?? outlet.port}`;
  else if (outlet) {
    title = messages.after(outlet.from) + (outlet.port === DEFAULT_PORT ? "" : ` · ${outlet.port}`);
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <input
        role="combobox"
        aria-expanded
        aria-controls={list}
        aria-activedescendant={options.length ? `${list}-${active}` : undefined}
        aria-label={messages.search}
        placeholder={messages.search}
        value={query}
        onKeyDown={onKeyDown}
        onChange={(event) => {
          setQuery(event.target.value);
          setActive(0);
        }}
      />
      <div className="palette" id={list} role="listbox" aria-label={title}>
        {options.map((option, at) => {
          const Icon = iconOf(option.type);
          return (
            <div key={`${option.type}/${option.id}`} role="presentation">
              {option.group !== options[at - 1]?.group && (
                <div className="group" aria-hidden>
                  {messages.groups[option.group]}
                </div>
              )}
              {/* biome-ignore lint/a11y: the search field takes the keys for it */}
              <div
                id={`${list}-${at}`}
                role="option"
                aria-selected={at === active}
                className="row"
                data-kind={option.kind}
                onPointerMove={() => setActive(at)}
                onClick={() => onChoose(option)}
              >
                <span className="block-icon">
                  <Icon />
                </span>
                <span className="grow">
                  <b className="clip">{option.title}</b>
                  <small className="clip muted">{option.hint}</small>
                </span>
              </div>
            </div>
          );
        })}
        {!options.length && <p className="group">{messages.nothing}</p>}
      </div>
    </Dialog>
  );
}
