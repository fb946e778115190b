// Prompts an agent at a URL with the official TypeScript SDK, and prints what came of it.
import * as acp from "@agentclientprotocol/sdk";
import { createHttpStream } from "@agentclientprotocol/sdk/experimental/http-client";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";

const [url, token, text] = process.argv.slice(2);
const options = { headers: { Authorization: `Bearer ${token}` }, WebSocket };
const stream = (url.startsWith("ws") ? createWebSocketStream : createHttpStream)(url, options);

await acp
  .client({ name: "remote" })
  .onRequest("session/request_permission", () => ({ outcome: { outcome: "selected", optionId: "yes" } }))
  .onNotification("session/update", ({ params }) => console.log(params.update.content.text))
  .connectWith(stream, async (agent) => {
    await agent.request("initialize", { protocolVersion: 1 });
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    const reply = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    console.log(reply.stopReason);
  });
process.exit(0);
