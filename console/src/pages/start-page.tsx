import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { randomKey } from "../../../src/client.js";
import { client } from "../api/client.js";
import { Composer } from "../chat/composer.js";
import { useWords } from "../i18n/words.js";
import { useLoaded } from "../state/requests.js";
import { runLink } from "../state/route.js";
import { Problem } from "../ui/problem.js";

const MAX_TOOLS_SHOWN = 12;

export function StartPage(): JSX.Element {
  const words = useWords();
  // Files are uploaded to the session before its first run.
  const sessionId = useMemo(() => `ses_${randomKey()}`, []);
  const { value: agents = [], error } = useLoaded(client.agents, []);
  const [name, setName] = useState<string>();
  const agent = agents.find((one) => one.name === name) ?? agents[0];
  const tools = agent?.tools ?? [];
  return (
    <div class="scroller start" tabIndex={-1}>
      <div class="column">
        <h1>{words.start.title}</h1>
        <p class="lead">{words.start.hint}</p>
        <Problem error={error} />
        <Composer
          draftName="start"
          placeholder={words.composer.goal}
          workspace={sessionId}
          onSend={async ({ text, ...options }) =>
            location.assign(runLink((await client.start(agent?.name, text, { ...options, sessionId })).id))
          }
        >
          {agents.length > 1 && (
            <select aria-label={words.start.agent} value={agent?.name} onChange={(e) => setName(e.currentTarget.value)}>
              {agents.map((one) => (
                <option value={one.name}>{one.name}</option>
              ))}
            </select>
          )}
        </Composer>
        {agent?.description && <p class="meta">{agent.description}</p>}
        <ul class="chips" aria-label={words.start.tools}>
          {tools.slice(0, MAX_TOOLS_SHOWN).map((tool) => (
            <li class="tag" title={tool.description}>
              {tool.name}
            </li>
          ))}
          {tools.length > MAX_TOOLS_SHOWN && <li class="tag">+{tools.length - MAX_TOOLS_SHOWN}</li>}
        </ul>
      </div>
    </div>
  );
}
