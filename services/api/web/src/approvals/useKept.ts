import { useRef } from "react";

/**
 * Every item that has been listed, as it was last seen and in the order that they first came. One
 * that leaves the list keeps its place and a new one goes last, so none takes another's.
 */
export function useKept<Item>(items: Item[], idOf: (item: Item) => string): Item[] {
  const kept = useRef(new Map<string, Item>()).current;
  for (const item of items) kept.set(idOf(item), item);
  return [...kept.values()];
}
