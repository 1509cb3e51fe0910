import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext, useEffect, useMemo } from "preact/hooks";
import { client } from "../api/client.js";
import { useWords } from "../i18n/words.js";
import { useAction, useLoaded } from "../state/requests.js";
import { imageTypeOf } from "../text/links.js";
import { visible } from "../text/visible.js";
import { Icon } from "./icon.js";
import { Problem } from "./problem.js";

const MAX_IMAGES = 12;

/** The id of the session whose workspace the paths in a run's text lead to. */
export const WorkspaceContext = createContext("");

/** A `blob:` URL has our origin, so the file never keeps a type that a browser would run. */
function urlOf(file: Blob, type = "application/octet-stream"): string {
  return URL.createObjectURL(new Blob([file], { type }));
}

async function download(sessionId: string, path: string): Promise<void> {
  const href = urlOf(await client.download(sessionId, path));
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function FileLink(props: { path: string; class?: string; children: ComponentChildren }): ComponentChildren {
  const label = useWords().files.download(visible(props.path));
  const sessionId = useContext(WorkspaceContext);
  const action = useAction();
  if (!sessionId) return props.children;
  const onClick = (): Promise<void> => action.run(() => download(sessionId, props.path));
  return (
    <>
      <button type="button" class={props.class ?? "link"} title={label} aria-busy={action.isBusy} onClick={onClick}>
        {props.children}
      </button>
      <Problem error={action.error} />
    </>
  );
}

export function FileImage({ path, alt }: { path: string; alt?: string }): JSX.Element | null {
  const sessionId = useContext(WorkspaceContext);
  const { value, error } = useLoaded(async () => sessionId && client.download(sessionId, path), [sessionId, path]);
  const url = useMemo(() => value && urlOf(value, imageTypeOf(path)), [value]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  return url && !error ? <img class="picture" src={url} alt={alt || path} /> : <Problem error={error} />;
}

/** Files that were handed back. An image is shown too, unless `text` already shows it. */
export function HandedFiles({ paths, text }: { paths: readonly string[]; text: string }): JSX.Element {
  const embedded = Array.from(text.matchAll(/!\[[^[\]]*\]\((?:\.\/)?([^()]+)\)/g), ([, path]) => path);
  const images = paths.filter((path) => imageTypeOf(path) && !embedded.includes(path));
  return (
    <>
      {images.slice(0, MAX_IMAGES).map((path) => (
        <FileImage key={path} path={path} />
      ))}
      <FileChips paths={paths} />
    </>
  );
}

export function FileChips({ paths }: { paths: readonly string[] }): JSX.Element {
  return (
    <div class="chips">
      {paths.map((path) => (
        <FileLink key={path} path={path} class="chip">
          <Icon name="download" />
          {visible(path)}
        </FileLink>
      ))}
    </div>
  );
}
