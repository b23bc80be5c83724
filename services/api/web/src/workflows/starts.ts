/** The files that a new workflow begins as. */
import { api } from "../api/client";
import { everyPage } from "../api/queries";
import { PROVIDERS } from "../connections/providers";
import { SUGGESTED } from "../editor/settings/suggested";

export const BLANK = "format: 1\nname: workflow\nnodes: {}\n";

/** The largest `window` that a memory takes. */
const WHOLE_CONVERSATION = 1000;
const LISTING_MS = 4000;

/** A provider that is slow or down must not hold up a new agent. */
async function listsSuggested(name: string): Promise<boolean> {
  const signal = AbortSignal.timeout(LISTING_MS);
  const models = await everyPage((cursor) =>
    api.GET("/api/v1/connections/{name}/models", {
      params: { path: { name }, query: { cursor } },
      signal,
    }),
  ).catch(() => []);
  return models.some((model) => model.id === SUGGESTED.model);
}

/** It lacks at most its model, once the organisation has a provider's connection. */
export async function newAgent(instructions: string): Promise<string> {
  const connections = await everyPage((cursor) =>
    api.GET("/api/v1/connections", { params: { query: { cursor } } }),
  );
  const connection = connections.find((each) => PROVIDERS[each.provider].serves === "models");
  const model = connection && {
    connection: JSON.stringify(connection.name),
    ...((await listsSuggested(connection.name)) && SUGGESTED),
  };
  const settings = Object.entries(model ?? {}).map(([key, value]) => `\n    ${key}: ${value}`);
  return `format: 1
name: agent
nodes:
  chat:
    type: chat_trigger
    next: agent
  agent:
    type: agent
    instructions: ${instructions}
    uses: {model: model, memory: memory}
  model:
    type: chat_model${settings.join("")}
  memory:
    type: memory
    window: ${WHOLE_CONVERSATION}
`;
}
