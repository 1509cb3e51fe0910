import { resolve } from "node:path";
import { DEFAULT_LOCAL_MODEL, type DownloadProgress, type LocalModel, localModel } from "../models/local/index.js";
import { bytes } from "./terminal/format.js";
import type { Screen } from "./terminal/screen.js";

const BAR_COLUMNS = 24;

/** The local model, with what the user is told while it gets ready. */
export class LocalChoice {
  readonly model: LocalModel;
  /** A path or an `hf:` name. Absent for the default model. */
  readonly source: string | undefined;
  readonly #screen: Screen;
  #tenthsTold = -1;

  constructor(screen: Screen, source: string | undefined) {
    this.#screen = screen;
    this.source = source;
    this.model = localModel({ model: source, onProgress: (progress) => this.#showDownload(progress) });
  }

  /** The value of `--model` that names this model, from any folder. */
  get setting(): string {
    if (this.source === undefined) return "local";
    return `local:${/^(hf:|~)/i.test(this.source) ? this.source : resolve(this.source)}`;
  }

  async prepare(signal: AbortSignal): Promise<void> {
    const { name, bytes: size } = DEFAULT_LOCAL_MODEL;
    this.#screen.warn(
      this.source === undefined
        ? `Using the local model ${name} (${bytes(size)}, downloaded once). It is small and slow. ` +
            "For real work set a provider's key, such as ARK_API_KEY, in the environment or in .env."
        : `Using ${this.model.id} on this machine. A local model is small and slow beside a provider's: ` +
            "for one of those, set a key such as ARK_API_KEY.",
    );
    this.#screen.busy("Loading the model");
    try {
      await this.model.prepare(signal);
    } finally {
      this.#screen.busy(undefined);
    }
  }

  #showDownload({ downloaded, total }: DownloadProgress): void {
    const share = total > 0 ? Math.min(1, downloaded / total) : 0;
    const amount = total > 0 ? `${Math.floor(share * 100)}% of ${bytes(total)}` : bytes(downloaded);
    if (this.#screen.isAnimated) {
      const bar = "#".repeat(Math.floor(share * BAR_COLUMNS)).padEnd(BAR_COLUMNS, "-");
      this.#screen.busy(share === 1 ? "Loading the model" : `Downloading [${bar}] ${amount}`);
    } else if (Math.floor(share * 10) > this.#tenthsTold) {
      this.#tenthsTold = Math.floor(share * 10);
      this.#screen.note(`Downloading: ${amount}`);
    }
  }
}
