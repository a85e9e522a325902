import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CLI } from "../../support/cli.js";
import { ALLOWED } from "../../support/servers.js";

/** The official client on `samehost mcp`. `read` calls the fetch tool and gives the result's text and `isError`. */
export async function connect(flags = [], options = {}) {
  const client = new Client({ name: "test", version: "1.0.0" }, options);
  const args = [CLI, "mcp", "--allow-private", ALLOWED, ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
  client.read = async (url, rest, requestOptions) => {
    const { content, isError = false } = await client.callTool(
      { name: "fetch", arguments: { url, ...rest } },
      requestOptions,
    );
    return { text: content[0].text, isError };
  };
  return client;
}
