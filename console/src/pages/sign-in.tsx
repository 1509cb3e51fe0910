import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { ApiError, isSignedOut, token } from "../api/http.js";
import { getMe } from "../api/routes.js";
import { useWords } from "../i18n/words.js";
import { useAction } from "../state/requests.js";
import { Problem } from "../ui/problem.js";
import { Brand, Settings } from "./sidebar.js";

export function SignIn(): JSX.Element {
  const words = useWords().signIn;
  const field = useRef<HTMLInputElement>(null);
  const action = useAction();
  useEffect(() => field.current?.focus(), []);

  async function signIn(): Promise<void> {
    const given = field.current?.value.trim() ?? "";
    // `fetch` would throw on what no header can hold.
    if (/[^ -~]/.test(given)) throw new Error(words.refused);
    token.set(given);
    await getMe().catch((error: unknown) => {
      token.set("");
      throw error instanceof ApiError && error.status === 401 ? new Error(words.refused) : error;
    });
    isSignedOut.set(false);
  }

  return (
    <main class="sign-in">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          void action.run(signIn);
        }}
      >
        <Brand />
        <h1>{words.title}</h1>
        <p class="meta">{words.hint}</p>
        <input ref={field} type="password" required aria-label={words.token} placeholder={words.token} />
        <Problem error={action.error} />
        <button type="submit" class="button primary" aria-busy={action.isBusy}>
          {words.title}
        </button>
      </form>
      <Settings />
    </main>
  );
}
