/** A secret as literal text, or a pattern. A pattern's matches are taken to be at most `maxLength` (128) characters. */
export type RedactionRule =
  string | RegExp | { readonly pattern: string | RegExp; readonly replacement?: string; readonly maxLength?: number };
