import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const platform = process.env.SABAR_URL ?? "http://127.0.0.1:8080";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../sabar_api/static",
    emptyOutDir: true,
    // The content security policy takes no font or script as a data URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    rolldownOptions: {
      // Two pages, so that a chat's visitor loads nothing of the editor.
      input: { index: "index.html", chat: "chat.html", widget: "src/widget/loader.ts" },
      // The API serves the loader as a classic script, so it must share no module with the pages.
      output: {
        entryFileNames: ({ name }) => (name === "widget" ? "widget.js" : "assets/[name]-[hash].js"),
      },
      // React Flow carries a directive that is meant for React's compiler.
      checks: { moduleLevelDirective: false },
    },
  },
  server: { proxy: { "/api": platform } },
});
