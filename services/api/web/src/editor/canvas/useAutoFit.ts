import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useEffectEvent, useRef } from "react";
import { useView } from "../viewState";
import type { FlowNode } from "./elements";
import { FIT } from "./FlowView";

const FIT_MAX_NODES = 15;
const READABLE_ZOOM = 0.6;

/** Moves the viewport to show new nodes, and the node that the page asks for. */
export function useAutoFit(frame: RefObject<HTMLElement | null>, cards: FlowNode[]) {
  const flow = useReactFlow();
  const sought = useView((each) => each.sought);
  const known = useRef<Set<string>>(null);

  const reveal = useEffectEvent((id: string) => {
    const card = cards.find((each) => each.id === id);
    const box = frame.current?.getBoundingClientRect();
    if (!card || !box) return;
    const { x, y } = card.position;
    const { width, height } = card.data.shape;
    const start = flow.flowToScreenPosition({ x, y });
    const end = flow.flowToScreenPosition({ x: x + width + 40, y: y + height + 40 });
    const isInside =
      start.x > box.left && start.y > box.top && end.x < box.right && end.y < box.bottom;
    const zoom = flow.getZoom();
    if (cards.length <= FIT_MAX_NODES) {
      if (!isInside) flow.fitView(FIT);
    } else if (!isInside || zoom < READABLE_ZOOM) {
      flow.setCenter(x + width / 2, y + height / 2, { zoom: Math.max(zoom, READABLE_ZOOM) });
    }
  });

  useEffect(() => {
    const before = known.current;
    const added = cards.filter((card) => before && !before.has(card.id));
    known.current = new Set(cards.map((card) => card.id));
    if (added.length > 1) flow.fitView(FIT);
    else if (added[0]) reveal(added[0].id);
  }, [cards, flow]);

  useEffect(() => {
    if (!sought) return;
    reveal(sought.id);
    const selector = `.react-flow__node[data-id="${CSS.escape(sought.id)}"]`;
    // After a closing dialog has given the focus back.
    const timer = setTimeout(() => {
      frame.current?.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });
    }, 30);
    return () => clearTimeout(timer);
  }, [sought, frame]);
}
