import { defineConfig } from "vite";

export default defineConfig({
  // Relative URLs work under any mount prefix.
  base: "./",
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    // The server's content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.md" },
  },
});
