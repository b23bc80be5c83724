import { Plus } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { useWorkflowNames } from "../runs/parts";
import { Button, CopyButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/dialogs";
import { useWords } from "./words";

export const MEMBER_ROLES = ["viewer", "approver", "editor", "owner"] as const;
export type MemberRole = (typeof MEMBER_ROLES)[number];

export function RoleSelect(props: ComponentProps<"select">) {
  const words = useWords();
  return (
    <select name="role" {...props}>
      {MEMBER_ROLES.map((role) => (
        <option key={role} value={role}>
          {words.roles[role]}
        </option>
      ))}
    </select>
  );
}

export function WorkflowSelect(props: ComponentProps<"select">) {
  const words = useWords();
  return (
    <select name="workflow" {...props}>
      <option value="">{words.allWorkflows}</option>
      {useWorkflowNames().map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

type AdderProps = {
  title: string;
  /** Said beside the secret that `onAdd` gives, if it gives one. */
  once?: string;
  onAdd: (given: Record<string, string>) => Promise<string | undefined>;
  children: ReactNode;
};

export function Adder({ title, once, onAdd, children }: AdderProps) {
  const [open, setOpen] = useState(false);
  const [secret, setSecret] = useState<string>();
  return (
    <>
      <Button look="primary" icon={Plus} onClick={() => setOpen(true)}>
        {title}
      </Button>
      {open && (
        <FormDialog
          title={title}
          action={title}
          onSubmit={(given) => onAdd(given).then(setSecret)}
          onClose={() => setOpen(false)}
        >
          {children}
        </FormDialog>
      )}
      {secret && !open && (
        <Dialog title={title} onClose={() => setSecret(undefined)}>
          <p>{once}</p>
          <div className="row">
            <input
              readOnly
              aria-label={once}
              value={secret}
              onFocus={(event) => event.target.select()}
            />
            <CopyButton text={secret} />
          </div>
        </Dialog>
      )}
    </>
  );
}
