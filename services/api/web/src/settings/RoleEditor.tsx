import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { toast } from "sonner";
import type { Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { useUnsaved } from "../ui/UnsavedGuard";
import { useMessages } from "./messages";
import { type MemberRole, RoleSelect } from "./selects";

type Props = { member: Schemas["Member"]; onChange: (role: MemberRole) => Promise<unknown> };

/**
 * Changes a member's role. Choosing saves nothing, as each arrow key on a closed list is a choice.
 */
export function RoleEditor({ member, onChange }: Props) {
  const messages = useMessages();
  const common = useCommonMessages();
  const isOwn = useSession().user.id === member.id;
  const [chosen, setChosen] = useState<MemberRole>();
  const [asking, setAsking] = useState(false);
  // Stored as chosen, by whomever: from here on the list follows what is stored.
  if (chosen === member.role) setChosen(undefined);
  useUnsaved({ isUnsaved: () => chosen !== undefined });

  async function save(role: MemberRole) {
    await onChange(role);
    setChosen(undefined);
    toast(messages.roleSaved(member.name, messages.roles[role]));
  }
  const saving = useMutation({ mutationFn: save });
  const stepsDown = isOwn && !member.platform_admin;

  return (
    <div className="row wrap">
      <RoleSelect
        aria-label={messages.roleOf(member.name)}
        style={{ width: "auto" }}
        value={chosen ?? member.role}
        disabled={saving.isPending}
        onChange={(event) => setChosen(event.target.value as MemberRole)}
      />
      {chosen && (
        <>
          <Button
            look="primary"
            aria-label={messages.saveRole(member.name)}
            busy={saving.isPending}
            onClick={() => (stepsDown ? setAsking(true) : saving.mutate(chosen))}
          >
            {common.save}
          </Button>
          <Button disabled={saving.isPending} onClick={() => setChosen(undefined)}>
            {common.cancel}
          </Button>
          {member.platform_admin && <small className="muted">{messages.administratorRole}</small>}
        </>
      )}
      {asking && chosen && (
        <FormDialog
          title={messages.stepDown}
          action={messages.stepDown}
          danger
          onSubmit={() => save(chosen)}
          onClose={() => setAsking(false)}
        >
          <p>{messages.stepDownWarning(messages.roles[chosen])}</p>
        </FormDialog>
      )}
    </div>
  );
}
