/** The build puts the file's text in the place of such an import. See scripts/bundle.mjs. */
declare module "*?raw" {
  const text: string;
  export default text;
}
