// An agent served by the official TypeScript SDK, over HTTP and WebSocket. It prints its port.
import { createServer } from "node:http";
import * as acp from "@agentclientprotocol/sdk";
import {
  createNodeHttpHandler,
  createNodeWebSocketUpgradeHandler,
} from "@agentclientprotocol/sdk/experimental/node";
import { AcpServer } from "@agentclientprotocol/sdk/experimental/server";
import { WebSocketServer } from "ws";

const agent = acp
  .agent({ name: "remote" })
  .onRequest("initialize", () => ({
    protocolVersion: 1,
    agentCapabilities: { sessionCapabilities: { resume: {} } },
  }))
  .onRequest("session/new", () => ({ sessionId: "remote-1" }))
  .onRequest("session/resume", () => ({}))
  .onRequest("session/prompt", async ({ params: { sessionId, prompt }, client }) => {
    const say = (text) =>
      client.notify("session/update", {
        sessionId,
        update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } },
      });
    await say(prompt[0].text);
    if (prompt[0].text === "hang") await new Promise(() => {});
    if (prompt[0].text === "ask") {
      const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }];
      const toolCall = { toolCallId: "t", kind: "execute" };
      const reply = await client.request("session/request_permission", { sessionId, toolCall, options });
      await say(` ${reply.outcome.optionId}`);
    }
    return { stopReason: "end_turn" };
  });

const server = new AcpServer({ agent });
const handle = createNodeHttpHandler(server);
const upgrade = createNodeWebSocketUpgradeHandler(server, new WebSocketServer({ noServer: true }));
const known = (request) => request.headers.authorization === "Bearer right-token";

const http = createServer((request, response) =>
  known(request) ? handle(request, response) : response.writeHead(401).end(),
);
http.on("upgrade", (request, socket, head) =>
  known(request)
    ? upgrade(request, socket, head)
    : socket.end("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"),
);
http.listen(Number(process.argv[2]), "127.0.0.1", () => console.log(http.address().port));
