import { PROXY_PORT } from "../sandbox.js";

const PROXY = `http://127.0.0.1:${PROXY_PORT}`;
const LOOPBACK = "localhost,.localhost,127.0.0.1,0.0.0.0,::1";

/** Left to themselves, installers try a blocked host again for up to a minute. */
export const QUICK_FAILURE: Readonly<Record<string, string>> = {
  PIP_RETRIES: "1",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
  CARGO_NET_RETRY: "0",
  npm_config_update_notifier: "false",
  ...Object.fromEntries(
    ["npm", "pnpm"].flatMap((tool) => ["min", "max"].map((end) => [`${tool}_config_fetch_retry_${end}timeout`, "200"])),
  ),
};

/** Leads programs to the proxy. Node's switch makes some versions print a warning, so it waits for a host to reach. */
export function proxyEnvironment(hasHosts: boolean): Record<string, string> {
  const variables = Object.entries({ HTTP_PROXY: PROXY, HTTPS_PROXY: PROXY, NO_PROXY: LOOPBACK });
  return {
    ...Object.fromEntries(variables.flatMap(([name, value]) => [name, name.toLowerCase()].map((key) => [key, value]))),
    ...(hasHosts && { NODE_USE_ENV_PROXY: "1" }),
  };
}
