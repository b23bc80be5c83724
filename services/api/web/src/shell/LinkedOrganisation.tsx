import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { api, read } from "../api/client";
import { switchSession, useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { defineMessages } from "../ui/messages";

const useMessages = defineMessages(
  {
    elsewhere: (org: string) => `This link is to the organisation ${org}.`,
    outsider: "You are not a member of it.",
    open: (org: string) => `Switch to ${org}`,
  },
  {
    elsewhere: (org) => `Ce lien mène à l’organisation ${org}.`,
    outsider: "Vous n’en êtes pas membre.",
    open: (org) => `Passer à ${org}`,
  },
);

/** Holds back a page whose link names another organisation, as it would show the wrong runs. */
export function LinkedOrganisation({ children }: { children: ReactNode }) {
  const messages = useMessages();
  const session = useSession();
  const [params] = useSearchParams();
  const org = params.get("org");
  const choose = useMutation({
    mutationFn: (org: string) => read(api.PATCH("/api/v1/auth/session", { body: { org } })),
    onSuccess: switchSession,
  });
  // A request's own page says where it is.
  if (!org || org === session.org || params.has("request")) return children;
  const isMember = session.organisations.some((each) => each.org === org);
  return (
    <div className="page">
      <div className="callout row wrap">
        <span className="grow">
          {messages.elsewhere(org)} {!isMember && messages.outsider}
        </span>
        {isMember && (
          <Button busy={choose.isPending} onClick={() => choose.mutate(org)}>
            {messages.open(org)}
          </Button>
        )}
      </div>
    </div>
  );
}
