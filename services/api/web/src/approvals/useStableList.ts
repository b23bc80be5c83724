import { useRef } from "react";

/**
 * Returns every item listed so far, as last seen, in order of first appearance. One that leaves the
 * list keeps its place and a new one goes last, so none takes another's.
 */
export function useStableList<Item>(items: Item[], idOf: (item: Item) => string): Item[] {
  const kept = useRef(new Map<string, Item>()).current;
  for (const item of items) kept.set(idOf(item), item);
  return [...kept.values()];
}
