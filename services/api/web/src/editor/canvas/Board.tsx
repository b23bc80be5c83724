import "@xyflow/react/base.css";
import "./canvas.css";
import {
  Background,
  BaseEdge,
  type EdgeProps,
  EdgeToolbar,
  getBezierPath,
  getSmoothStepPath,
  MiniMap,
  Panel,
  ReactFlow,
  type ReactFlowProps,
  useReactFlow,
  useViewportStore,
} from "@xyflow/react";
import { Maximize, Minus, Plus, Trash2 } from "lucide-react";
import { memo, use, useMemo } from "react";
import { IconButton } from "../../ui/controls";
import { edit, useDraft } from "../draft";
import { unlink } from "../links";
import type { Card, Wire } from "./elements";
import { NodeCard, OnOutlet } from "./NodeCard";
import { useWords } from "./words";

export const FIT = { padding: { x: "48px", y: "80px" }, maxZoom: 1.1 } as const;
const MAP_FROM = 25;
const LEGIBLE_ZOOM = 0.3;
const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { wire: memo(WireLine) };
// Its credit is a link to another host, in the way of the keyboard.
const OPTIONS = { hideAttribution: true };

/** What the editor's canvas and a run's graph share. Needs a `ReactFlowProvider` above it. */
export function Board({ children, ...props }: ReactFlowProps<Card, Wire>) {
  const words = useWords();
  const isFar = useViewportStore((view) => view.transform[2] < LEGIBLE_ZOOM);
  const labels = useMemo(
    () => ({
      "node.a11yDescription.default": words.nodeKeys,
      "edge.a11yDescription.default": words.linkKeys,
      "node.a11yDescription.ariaLiveMessage": ({ x, y }: { x: number; y: number }) =>
        words.moved(x, y),
    }),
    [words],
  );
  return (
    <ReactFlow
      aria-label={words.canvas}
      className={isFar ? "board far" : "board"}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      ariaLabelConfig={labels}
      proOptions={OPTIONS}
      fitView
      fitViewOptions={FIT}
      minZoom={0.1}
      maxZoom={1.75}
      deleteKeyCode={null}
      panActivationKeyCode={null}
      connectOnClick={false}
      zoomOnDoubleClick={false}
      elevateNodesOnSelect={false}
      {...props}
    >
      {!isFar && <Background gap={24} size={1.5} color="var(--line-strong)" />}
      <Zoom />
      {(props.nodes?.length ?? 0) >= MAP_FROM && <MiniMap pannable ariaLabel={words.canvas} />}
      {children}
    </ReactFlow>
  );
}

function Zoom() {
  const words = useWords();
  const flow = useReactFlow();
  return (
    <Panel position="bottom-left" className="card tools">
      <IconButton label={words.zoomOut} icon={Minus} onClick={() => flow.zoomOut()} data-repeats />
      <IconButton label={words.zoomIn} icon={Plus} onClick={() => flow.zoomIn()} data-repeats />
      <IconButton label={words.fit} icon={Maximize} onClick={() => flow.fitView(FIT)} />
    </Panel>
  );
}

function WireLine(props: EdgeProps<Wire>) {
  const { id, data, selected, sourceX, sourceY, targetX, targetY } = props;
  const words = useWords();
  const editable = use(OnOutlet) !== null;
  // A link that goes back, as in a loop, passes under its nodes.
  const [path, x, y] =
    data?.link.key === "next" && targetX < sourceX
      ? getSmoothStepPath({
          ...props,
          borderRadius: 16,
          centerY: Math.abs(sourceY - targetY) < 80 ? Math.max(sourceY, targetY) + 112 : undefined,
        })
      : getBezierPath(props);
  return (
    <>
      <BaseEdge path={path} />
      {selected && editable && data && (
        <EdgeToolbar edgeId={id} x={x} y={y} isVisible className="card tools nopan">
          <IconButton
            label={words.unlink}
            icon={Trash2}
            onClick={() => edit(unlink(useDraft.getState().nodes, data.link))}
          />
        </EdgeToolbar>
      )}
    </>
  );
}
