import { useMutation } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, read } from "../api/client";
import { switchSession, useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { defineMessages } from "../ui/messages";
import { ErrorMessage } from "../ui/states";
import { LiveApproval } from "./LiveApproval";

const useMessages = defineMessages(
  {
    all: "See every request",
    elsewhere: (org: string) => `This request is in the organisation ${org}.`,
    outsider: "You are not a member of it.",
    open: (org: string) => `Switch to ${org}`,
  },
  {
    all: "Voir toutes les demandes",
    elsewhere: (org) => `Cette demande est dans l’organisation ${org}.`,
    outsider: "Vous n’en êtes pas membre.",
    open: (org) => `Passer à ${org}`,
  },
);

/** The one request that a notice links to, which may be in another of the user's organisations. */
export function LinkedRequest({ id, org }: { id: string; org: string | null }) {
  const messages = useMessages();
  const session = useSession();
  const choose = useMutation({
    mutationFn: (org: string) => read(api.PATCH("/api/v1/auth/session", { body: { org } })),
    onSuccess: switchSession,
  });
  if (!org || org === session.org) {
    return (
      <>
        <LiveApproval key={id} id={id} />
        <Link to="/approvals">{messages.all}</Link>
      </>
    );
  }
  const isMember = session.organisations.some((each) => each.org === org);
  return (
    <>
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
      {choose.error && <ErrorMessage error={choose.error} />}
    </>
  );
}
