/** The catalog of installed blocks. */
import { useQuery } from "@tanstack/react-query";
import { api, read, type Schemas } from "../api/client";

export type BlockType = Schemas["BlockType"];
export type Catalog = Record<string, BlockType>;

/** Whether a block is a trigger that receives requests, or one that polls. */
export function triggerModeOf(block: BlockType | undefined): "push" | "poll" | undefined {
  const mode = block?.schema["x-trigger"];
  return mode === "push" || mode === "poll" ? mode : undefined;
}

/** Whether a block is the trigger of a channel, such as Slack. */
export function isChannel(block: BlockType | undefined): boolean {
  return block?.schema["x-channel"] === true;
}

export function useCatalog() {
  return useQuery({
    queryKey: ["blocks"],
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: async (): Promise<Catalog> => {
      const { items } = await read(api.GET("/api/v1/blocks"));
      return Object.fromEntries(items.map((block) => [block.type, block]));
    },
  });
}
