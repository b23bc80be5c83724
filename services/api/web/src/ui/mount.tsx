import "./base.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Toaster } from "sonner";
import { queryClient } from "../api/queries";
import { followPreferences, usePreferences } from "./preferences";
import { ignoreRepeats } from "./repeatGuard";

function Toasts() {
  return <Toaster theme={usePreferences((each) => each.theme)} position="bottom-center" />;
}

export function mount(page: ReactNode) {
  followPreferences();
  ignoreRepeats();
  // The server words its help and its errors in the language that was asked for.
  usePreferences.subscribe((now, before) => {
    if (now.language !== before.language) queryClient.invalidateQueries();
  });
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <QueryClientProvider client={queryClient}>
        {page}
        <Toasts />
      </QueryClientProvider>
    </StrictMode>,
  );
}
