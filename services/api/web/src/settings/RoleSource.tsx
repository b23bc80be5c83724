import type { Schemas } from "../api/client";
import { ConfirmButton } from "../ui/ConfirmButton";
import { Badge } from "../ui/states";
import { useMemberMessages } from "./memberMessages";
import { useMessages } from "./messages";

type Props = { member: Schemas["Member"]; onFollowGroups?: () => Promise<unknown> };

/** Says whether a member's role was given by hand, by their groups, or by both. */
export function RoleSource({ member, onFollowGroups }: Props) {
  const messages = useMemberMessages();
  const { roles } = useMessages();
  const { given_role: given, mapped_role: mapped } = member;
  if (!mapped) return messages.byHand;
  return (
    <span className="row wrap">
      {given ? messages.both(roles[given], roles[mapped]) : messages.byGroups}
      {member.suspended && <Badge tone="warn">{messages.suspended}</Badge>}
      {given && onFollowGroups && (
        <ConfirmButton
          action={messages.followGroups}
          title={messages.followGroupsTitle(member.name)}
          warning={messages.followGroupsWarning}
          onConfirm={onFollowGroups}
        />
      )}
    </span>
  );
}
