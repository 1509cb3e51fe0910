import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { en, type Words } from "./en.js";

export const WordsContext = createContext(en);

export function useWords(): Words {
  return useContext(WordsContext);
}

/** For names that later servers may add to: an unknown one is shown as it is. */
export function named(names: Readonly<Record<string, string>>, name: string): string {
  return (Object.hasOwn(names, name) && names[name]) || name;
}
