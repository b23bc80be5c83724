/** Handles drawing a link with the pointer. */
import { type Connection, type Edge, type OnConnectEnd, useReactFlow } from "@xyflow/react";
import { toast } from "sonner";
import type { Catalog } from "../catalog";
import { useDraft } from "../draft";
import { addLink, blockOf, getOwn, type Link, linkErrorOf, portsOf } from "../links";
import { DEFAULT_PORT } from "../workflow";
import { editGraph, type InsertionPoint } from "./commands";
import { outletOf } from "./elements";
import { useMessages } from "./messages";

export function useLinkDrag(catalog: Catalog, openPalette: (spot: InsertionPoint) => void) {
  const messages = useMessages();
  const flow = useReactFlow();

  /** Says why not, if the link is wrong. */
  function allows(wanted: Link): boolean {
    const { nodes } = useDraft.getState();
    const refusal = linkErrorOf(nodes, catalog, wanted);
    if (!refusal) return true;
    const most = getOwn(blockOf(nodes, catalog, wanted.from)?.inputs ?? {}, wanted.port)?.most ?? 0;
    const input = getOwn(messages.inputs, wanted.port) ?? wanted.port;
    toast.error(messages.refusals[refusal]({ ...wanted, input, most }), { id: "link" });
    return false;
  }

  function connect(wanted: Link) {
    if (allows(wanted)) editGraph(catalog, (nodes) => addLink(nodes, wanted));
  }

  /** For a link that is dropped on a node's body: the input of its kind, or the first port. */
  function outletFor(from: string, to: string): Omit<Link, "to"> {
    const { nodes } = useDraft.getState();
    const [source, target] = [blockOf(nodes, catalog, from), blockOf(nodes, catalog, to)];
    const input = Object.entries(source?.inputs ?? {}).find(
      ([, { kind }]) => kind === target?.kind,
    );
    if (input) return { key: "uses", from, port: input[0] };
    return {
      key: "next",
      from,
      port: portsOf(nodes[from] ?? { type: "" }, source)[0] ?? DEFAULT_PORT,
    };
  }

  const onConnectEnd: OnConnectEnd = (event, { fromHandle: start, toHandle: end }) => {
    if (!start) return;
    const { clientX: x, clientY: y } =
      "changedTouches" in event ? (event.changedTouches[0] as Touch) : event;
    const under = document.elementFromPoint(x, y);
    const other = end?.nodeId ?? under?.closest<HTMLElement>(".react-flow__node")?.dataset.id;
    if (other === start.nodeId) return;
    if (end?.type === start.type) return void toast.error(messages.sameSide, { id: "link" });
    if (start.type === "target") {
      if (!other) return;
      const outlet = end ? outletOf(other, end.id as string) : outletFor(other, start.nodeId);
      return connect({ ...outlet, to: start.nodeId });
    }
    const outlet = outletOf(start.nodeId, start.id as string);
    if (other) connect({ ...outlet, to: other });
    else if (under?.closest(".board"))
      openPalette({ outlet, at: flow.screenToFlowPosition({ x, y }) });
  };

  function isValidConnection({ source, sourceHandle, target }: Connection | Edge) {
    const wanted = { ...outletOf(source, sourceHandle as string), to: target };
    return !linkErrorOf(useDraft.getState().nodes, catalog, wanted);
  }

  return { connect, onConnectEnd, isValidConnection };
}
