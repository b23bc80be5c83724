import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { toast } from "sonner";
import type { Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useUnsaved } from "../ui/Unsaved";
import { useCommonWords } from "../ui/words";
import { type MemberRole, RoleSelect } from "./parts";
import { useWords } from "./words";

type Props = { member: Schemas["Member"]; onChange: (role: MemberRole) => Promise<unknown> };

/** Choosing saves nothing, as each arrow key on a closed list is a choice. */
export function RoleChoice({ member, onChange }: Props) {
  const words = useWords();
  const common = useCommonWords();
  const isOwn = useSession().user.id === member.id;
  const [chosen, setChosen] = useState<MemberRole>();
  const [asking, setAsking] = useState(false);
  // Stored as chosen, by whomever: from here on the list follows what is stored.
  if (chosen === member.role) setChosen(undefined);
  useUnsaved({ isUnsaved: () => chosen !== undefined });

  async function save(role: MemberRole) {
    await onChange(role);
    setChosen(undefined);
    toast(words.roleSaved(member.name, words.roles[role]));
  }
  const saving = useMutation({ mutationFn: save });
  const stepsDown = isOwn && !member.platform_admin;

  return (
    <div className="row wrap">
      <RoleSelect
        aria-label={words.roleOf(member.name)}
        style={{ width: "auto" }}
        value={chosen ?? member.role}
        disabled={saving.isPending}
        onChange={(event) => setChosen(event.target.value as MemberRole)}
      />
      {chosen && (
        <>
          <Button
            look="primary"
            aria-label={words.saveRole(member.name)}
            busy={saving.isPending}
            onClick={() => (stepsDown ? setAsking(true) : saving.mutate(chosen))}
          >
            {common.save}
          </Button>
          <Button disabled={saving.isPending} onClick={() => setChosen(undefined)}>
            {common.cancel}
          </Button>
          {member.platform_admin && <small className="muted">{words.administratorRole}</small>}
        </>
      )}
      {asking && chosen && (
        <FormDialog
          title={words.stepDown}
          action={words.stepDown}
          danger
          onSubmit={() => save(chosen)}
          onClose={() => setAsking(false)}
        >
          <p>{words.stepDownWarning(words.roles[chosen])}</p>
        </FormDialog>
      )}
    </div>
  );
}
