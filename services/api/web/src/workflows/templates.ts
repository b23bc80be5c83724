/** The files that a new workflow begins as. */
import { api } from "../api/client";
import { fetchAllPages, queryClient } from "../api/queries";
import { kindsQuery } from "../connections/kinds";
import { SUGGESTED_MODEL } from "../editor/settings/suggestedModel";

export const BLANK_WORKFLOW = "format: 1\nname: workflow\nnodes: {}\n";

/** The largest `window` that a memory takes. */
const WHOLE_CONVERSATION = 1000;
const LISTING_MS = 4000;

/**
 * Whether a connection lists the suggested model. A provider that is slow or down must not hold up
 * a new agent.
 */
async function hasSuggestedModel(name: string): Promise<boolean> {
  const signal = AbortSignal.timeout(LISTING_MS);
  const models = await fetchAllPages((cursor) =>
    api.GET("/api/v1/connections/{name}/models", {
      params: { path: { name }, query: { cursor } },
      signal,
    }),
  ).catch(() => []);
  return models.some((model) => model.id === SUGGESTED_MODEL.model);
}

/**
 * The file of a new agent. It lacks at most its model, once the organisation has a provider's
 * connection.
 */
export async function newAgent(instructions: string): Promise<string> {
  const connections = await fetchAllPages((cursor) =>
    api.GET("/api/v1/connections", { params: { query: { cursor } } }),
  );
  const kinds = await queryClient.fetchQuery(kindsQuery);
  const connection = connections.find(({ provider }) =>
    kinds.some((kind) => kind.provider === provider && kind.servesModels),
  );
  const model = connection && {
    connection: JSON.stringify(connection.name),
    ...((await hasSuggestedModel(connection.name)) && SUGGESTED_MODEL),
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
