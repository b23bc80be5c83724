import "./base.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Toaster } from "sonner";
import { queries } from "../api/queries";
import { usePreferences } from "./preferences";

function Toasts() {
  return <Toaster theme={usePreferences((each) => each.theme)} position="bottom-center" />;
}

export function mount(page: ReactNode) {
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <QueryClientProvider client={queries}>
        {page}
        <Toasts />
      </QueryClientProvider>
    </StrictMode>,
  );
}
