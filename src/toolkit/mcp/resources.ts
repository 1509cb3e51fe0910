import {
  type CallToolResult,
  type Client,
  type InputRequiredResult,
  isInputRequiredResult,
  type Tool as ListedTool,
  METHOD_NOT_FOUND,
  ProtocolError,
  type RequestOptions,
} from "@modelcontextprotocol/client";

const LIST: ListedTool = {
  name: "list_resources",
  description: "List this server's resources, such as documents and records, and the templates for further URIs.",
  inputSchema: {
    type: "object",
    properties: { cursor: { type: "string", description: "Only for a next page, as the last one gave it." } },
  },
};

const READ: ListedTool = {
  name: "read_resource",
  description: "Read one of this server's resources, by a URI from its list, from a template or from a result.",
  inputSchema: { type: "object", properties: { uri: { type: "string", minLength: 1 } }, required: ["uri"] },
};

/** They stand in a server's list as its own tools do, and so take the same options. */
export const RESOURCE_TOOLS: readonly ListedTool[] = [LIST, READ];

/** Carries out a call of one of `RESOURCE_TOOLS`. `params` go into each request. */
export async function useResources(
  client: Client,
  tool: ListedTool,
  input: { readonly uri?: string; readonly cursor?: string },
  params: object,
  options: RequestOptions,
): Promise<CallToolResult | InputRequiredResult> {
  if (tool === READ) {
    const read = await client.request({ method: "resources/read", params: { ...params, uri: input.uri } }, options);
    if (isInputRequiredResult(read)) return read;
    return { content: read.contents.map((resource) => ({ type: "resource", resource })) };
  }
  const cursor = input.cursor || undefined;
  const [page, templates] = await Promise.all([
    client.request({ method: "resources/list", params: { ...params, cursor } }, options).catch(unlessMissing),
    cursor ? undefined : client.listResourceTemplates(undefined, options).catch(unlessMissing),
  ]);
  const lines = [
    ...(page?.nextCursor
      ? [`There are more. For the next page, give the cursor ${JSON.stringify(page.nextCursor)}.`]
      : []),
    ...(templates?.resourceTemplates ?? []).map(({ uriTemplate, name, title, description, mimeType }) =>
      JSON.stringify({ uriTemplate, name: title ?? name, description, mimeType }),
    ),
    ...(page?.resources ?? []).map(({ uri, name, title, description, mimeType, size }) =>
      JSON.stringify({ uri, name: title ?? name, description, mimeType, size }),
    ),
  ];
  return { content: [{ type: "text", text: lines.join("\n") || "There are no resources." }] };
}

/** Many servers have only one of the two lists. */
function unlessMissing(error: unknown): undefined {
  if (error instanceof ProtocolError && error.code === METHOD_NOT_FOUND) return undefined;
  throw error;
}
