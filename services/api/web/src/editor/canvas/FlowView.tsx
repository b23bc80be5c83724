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
import { removeLink } from "../links";
import type { FlowEdge, FlowNode } from "./elements";
import { useMessages } from "./messages";
import { NodeCard, PortClickContext } from "./NodeCard";

export const FIT = { padding: { x: "48px", y: "80px" }, maxZoom: 1.1 } as const;
const MINIMAP_MIN_NODES = 25;
const LEGIBLE_ZOOM = 0.3;
const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { wire: memo(LinkEdge) };
// Its credit is a link to another host, in the way of the keyboard.
const OPTIONS = { hideAttribution: true };

/**
 * The React Flow view shared by the editor's canvas and a run's graph. Needs a `ReactFlowProvider`
 * above it.
 */
export function FlowView({ children, ...props }: ReactFlowProps<FlowNode, FlowEdge>) {
  const messages = useMessages();
  const isFar = useViewportStore((view) => view.transform[2] < LEGIBLE_ZOOM);
  const labels = useMemo(
    () => ({
      "node.a11yDescription.default": messages.nodeKeys,
      "edge.a11yDescription.default": messages.linkKeys,
      "node.a11yDescription.ariaLiveMessage": ({ x, y }: { x: number; y: number }) =>
        messages.moved(x, y),
    }),
    [messages],
  );
  return (
    <ReactFlow
      aria-label={messages.canvas}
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
      <ZoomControls />
      {(props.nodes?.length ?? 0) >= MINIMAP_MIN_NODES && (
        <MiniMap pannable ariaLabel={messages.canvas} />
      )}
      {children}
    </ReactFlow>
  );
}

function ZoomControls() {
  const messages = useMessages();
  const flow = useReactFlow();
  return (
    <Panel position="bottom-left" className="card tools">
      <IconButton
        label={messages.zoomOut}
        icon={Minus}
        onClick={() => flow.zoomOut()}
        data-repeats
      />
      <IconButton label={messages.zoomIn} icon={Plus} onClick={() => flow.zoomIn()} data-repeats />
      <IconButton label={messages.fit} icon={Maximize} onClick={() => flow.fitView(FIT)} />
    </Panel>
  );
}

function LinkEdge(props: EdgeProps<FlowEdge>) {
  const { id, data, selected, sourceX, sourceY, targetX, targetY } = props;
  const messages = useMessages();
  const editable = use(PortClickContext) !== null;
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
            label={messages.unlink}
            icon={Trash2}
            onClick={() => edit(removeLink(useDraft.getState().nodes, data.link))}
          />
        </EdgeToolbar>
      )}
    </>
  );
}
