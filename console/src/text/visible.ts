/** Spells out characters that hide or reorder text, so that an approver reads what will run. */
export function visible(text: string): string {
  return text.replace(/(?![\t\n]|\r\n|\r$)[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) => {
    const code = (character.codePointAt(0) as number).toString(16).toUpperCase();
    return `<U+${code.padStart(4, "0")}>`;
  });
}
