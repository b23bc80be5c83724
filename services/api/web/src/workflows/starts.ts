/** The files that a new workflow begins as. */
import { api } from "../api/client";
import { everyPage } from "../api/queries";
import { PROVIDERS } from "../connections/providers";

export const BLANK = "format: 1\nname: workflow\nnodes: {}\n";

/** It lacks only its model, once the organisation has a provider's connection. */
export async function newAgent(instructions: string): Promise<string> {
  const connections = await everyPage((cursor) =>
    api.GET("/api/v1/connections", { params: { query: { cursor } } }),
  );
  const connection = connections.find((each) => PROVIDERS[each.provider].serves === "models");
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
    type: chat_model${connection ? `\n    connection: ${JSON.stringify(connection.name)}` : ""}
  memory:
    type: memory
`;
}
