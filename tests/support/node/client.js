// node client.js PACKAGE URL KEY CALLS: lists a server's tools, makes the calls, prints it all.
const [kind, url, key, calls] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  kind === "sdk"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${key}` } },
});
await client.connect(transport);
const { tools } = await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) {
  results.push(await client.callTool(call).catch((error) => ({ code: error.code })));
}
const about = { version: transport.protocolVersion, instructions: client.getInstructions() };
console.log(JSON.stringify({ ...about, tools, results }));
await client.close();
