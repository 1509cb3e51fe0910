import type { FunctionComponent, JSX } from "preact";
import { useWords } from "../i18n/words.js";
import { useLoaded } from "../state/requests.js";
import { Problem } from "./problem.js";

/** A component whose code is fetched when it is first drawn. A browser keeps a failed import until a reload. */
export function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): FunctionComponent<Props> {
  let Loaded: FunctionComponent<Props> | undefined;
  return function Lazy(props: Props): JSX.Element {
    const words = useWords();
    const { error } = useLoaded(async () => {
      Loaded ??= await load();
    }, []);
    if (Loaded) return <Loaded {...props} />;
    if (!error) return <p class="empty">{words.loading}</p>;
    return (
      <div class="empty unloaded">
        <Problem error={words.errors.notLoaded} />
        <button type="button" class="button" onClick={() => location.reload()}>
          {words.errors.reload}
        </button>
      </div>
    );
  };
}
