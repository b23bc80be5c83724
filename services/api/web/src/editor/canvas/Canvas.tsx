import {
  NodeToolbar,
  type OnEdgesChange,
  type OnNodesChange,
  Panel,
  SelectionMode,
  useReactFlow,
} from "@xyflow/react";
import { CopyPlus, LayoutGrid, PencilLine, Plus, Trash2, Zap } from "lucide-react";
import { useCallback, useMemo, useRef, useState } from "react";
import { toast } from "sonner";
import { Button, IconButton } from "../../ui/controls";
import { EmptyState } from "../../ui/states";
import type { Catalog } from "../catalog";
import { useDraft } from "../draft";
import { useFindingText } from "../Findings";
import { blockOf, getOwn, type Link, targetsOf } from "../links";
import { useMessages } from "../messages";
import { focusSettings, showNode, useView } from "../viewState";
import {
  autoLayout,
  copyNodes,
  deleteSelection,
  type InsertionPoint,
  insertNode,
  moveNodes,
  pasteNodes,
} from "./commands";
import { type FlowEdge, type FlowNode, type NodeProblem, useElements } from "./elements";
import { FIT, FlowView } from "./FlowView";
import { GRID, type Positions } from "./layout";
import { PortClickContext } from "./NodeCard";
import { Palette } from "./Palette";
import { RenameDialog } from "./RenameDialog";
import { useAutoFit } from "./useAutoFit";
import { useLinkDrag } from "./useLinkDrag";
import { useShortcuts } from "./useShortcuts";

const SNAP: [number, number] = [GRID, GRID];
const MULTI_SELECT_KEYS = ["Control", "Meta"];

function useProblems(): Map<string, NodeProblem> {
  const errors = useDraft((each) => each.errors);
  const warnings = useDraft((each) => each.warnings);
  const textOf = useFindingText();
  return useMemo(() => {
    const problems = new Map<string, NodeProblem>();
    for (const finding of [...errors, ...warnings]) {
      if (!finding.node) continue;
      const tone = errors.includes(finding) ? "bad" : "warn";
      const problem = problems.get(finding.node) ?? { tone, lines: [] };
      problem.lines.push(textOf(finding));
      problems.set(finding.node, problem);
    }
    return problems;
  }, [errors, warnings, textOf]);
}

function toggled(ids: string[], changes: { id: string; selected: boolean }[]): string[] {
  const chosen = new Set(ids);
  for (const { id, selected } of changes) chosen[selected ? "add" : "delete"](id);
  return [...chosen];
}

export function Canvas({ catalog }: { catalog: Catalog }) {
  const messages = useMessages();
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const nodes = useDraft((each) => each.nodes);
  const selected = useDraft((each) => each.selected);
  const progress = useDraft((each) => each.progress);
  const readOnly = useDraft((each) => each.readOnly);
  const problems = useProblems();
  const [selectedLinks, selectLinks] = useState<string[]>([]);
  const [held, hold] = useState<Positions>();
  const [spot, openPalette] = useState<InsertionPoint>();
  const [renamed, setRenamed] = useState<string>();
  const drawing = { nodes, catalog, progress, selected, selectedLinks, problems, held };
  const { cards, wires } = useElements(drawing);
  const { connect, ...linking } = useLinkDrag(catalog, openPalette);
  const only = selected.length === 1 ? selected[0] : undefined;
  useAutoFit(frame, cards);

  const onNodesChange: OnNodesChange<FlowNode> = (changes) => {
    const choices = changes.getByType("select");
    if (choices.length) useDraft.setState((now) => ({ selected: toggled(now.selected, choices) }));
    const moves = changes.getByType("position");
    const places: Positions = new Map(
      moves.flatMap((m) => (m.position ? [[m.id, m.position]] : [])),
    );
    if (!places.size) return;
    // The file is written once, when the nodes are let go.
    if (moves.some((each) => each.dragging)) return hold(places);
    moveNodes(catalog, places, held ? "" : "arrows");
    hold(undefined);
  };
  const onEdgesChange: OnEdgesChange<FlowEdge> = (changes) =>
    selectLinks((ids) => toggled(ids, changes.getByType("select")));

  const onOutlet = useCallback(
    (outlet: Omit<Link, "to">) => {
      const now = useDraft.getState().nodes;
      const [first] = targetsOf(now, outlet).filter((id) => getOwn(now, id));
      const input = getOwn(blockOf(now, catalog, outlet.from)?.inputs ?? {}, outlet.port);
      if (first && outlet.key === "uses" && input?.most === 1) showNode(first);
      else openPalette({ outlet });
    },
    [catalog],
  );

  function choose({ type, id }: { type: string; id?: string }) {
    const box = (frame.current as HTMLElement).getBoundingClientRect();
    const centre = flow.screenToFlowPosition({
      x: box.x + box.width / 2,
      y: box.y + box.height / 2,
    });
    if (id !== undefined && spot?.outlet) connect({ ...spot.outlet, to: id });
    selectLinks([]);
    showNode(id ?? insertNode(catalog, type, spot ?? {}, centre));
    openPalette(undefined);
  }

  function insert(text: string) {
    if (readOnly) return;
    const ids = pasteNodes(catalog, text);
    if (!ids.length) return void toast(messages.notNodes);
    showNode(ids[0] as string);
    useDraft.setState({ selected: ids });
  }

  const actions = {
    search: () => openPalette({}),
    settings: focusSettings,
    selectAll: () => useDraft.setState({ selected: Object.keys(nodes) }),
    rename: () => setRenamed(readOnly ? undefined : only),
    copy: () => (selected.length ? copyNodes(catalog, selected) : undefined),
    paste: insert,
    duplicate: () => void (selected.length && insert(copyNodes(catalog, selected))),
    erase() {
      const links = wires.flatMap((wire) => (wire.selected && wire.data ? [wire.data.link] : []));
      deleteSelection(catalog, selected, links);
      selectLinks([]);
      frame.current?.focus();
    },
  };
  useShortcuts(actions);

  function closeDialog() {
    openPalette(undefined);
    setRenamed(undefined);
    const [id, other] = useDraft.getState().selected;
    if (id !== undefined && other === undefined) useView.setState({ sought: { id } });
  }

  return (
    <div className="editor-canvas" ref={frame} tabIndex={-1}>
      {!readOnly && (
        <Panel position="top-left" className="card tools">
          <Button look="quiet" icon={Plus} onClick={actions.search}>
            {messages.add}
          </Button>
          <IconButton
            label={messages.tidy}
            icon={LayoutGrid}
            onClick={() => {
              autoLayout();
              flow.fitView(FIT);
            }}
          />
        </Panel>
      )}
      <PortClickContext value={readOnly ? null : onOutlet}>
        <FlowView
          nodes={cards}
          edges={wires}
          onNodesChange={onNodesChange}
          onEdgesChange={onEdgesChange}
          onNodeDoubleClick={focusSettings}
          nodesDraggable={!readOnly}
          nodesConnectable={!readOnly}
          snapToGrid
          snapGrid={SNAP}
          selectionMode={SelectionMode.Partial}
          multiSelectionKeyCode={MULTI_SELECT_KEYS}
          {...linking}
        >
          {!readOnly && selected.length > 0 && !held && (
            <NodeToolbar
              nodeId={selected}
              isVisible
              offset={selected.some((id) => problems.has(id)) ? 32 : 12}
              className="card tools small nopan"
            >
              {only !== undefined && (
                <IconButton label={messages.rename} icon={PencilLine} onClick={actions.rename} />
              )}
              <IconButton label={messages.duplicate} icon={CopyPlus} onClick={actions.duplicate} />
              <IconButton label={messages.remove} icon={Trash2} onClick={actions.erase} />
            </NodeToolbar>
          )}
        </FlowView>
      </PortClickContext>
      {!cards.length && (
        <EmptyState icon={Zap} title={messages.empty} hint={messages.emptyHint}>
          {!readOnly && (
            <Button look="primary" icon={Plus} onClick={actions.search}>
              {messages.groups.trigger}
            </Button>
          )}
        </EmptyState>
      )}
      {spot && (
        <Palette catalog={catalog} outlet={spot.outlet} onChoose={choose} onClose={closeDialog} />
      )}
      {renamed !== undefined && <RenameDialog id={renamed} onClose={closeDialog} />}
    </div>
  );
}
