export { type GeneralAgentOptions, generalAgent } from "./manus/agent.js";
export { type GeneralTeamOptions, generalTeam } from "./manus/team.js";
export { defaultWorkspace } from "./manus/workspaces.js";
export type { ContainerOptions } from "./toolkit/process/find-sandbox.js";
export type { SandboxLimits } from "./toolkit/process/limits.js";
export type { SandboxNetwork } from "./toolkit/process/network/hosts.js";
export type { PackageOptions } from "./toolkit/python/machine.js";
