import { client } from "../api/client.js";
import { fileSize } from "../i18n/format.js";
import { useWords } from "../i18n/words.js";

/** Sizes are checked first: a browser reports an upload that is refused halfway as a lost connection. */
export function useUpload(): (sessionId: string, files: readonly File[]) => Promise<void> {
  const words = useWords().files;
  return async (sessionId, files) => {
    if (files.length === 0) return;
    const { maxUploadBytes } = (await client.me()).limits;
    const tooLarge = files.find(({ size }) => size > maxUploadBytes);
    if (tooLarge) throw new Error(words.tooLarge(tooLarge.name, fileSize(maxUploadBytes)));
    for (const file of files) await client.upload(sessionId, file.name, file);
  };
}
