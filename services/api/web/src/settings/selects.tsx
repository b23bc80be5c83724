/** The role and workflow menus of the settings pages. */
import { type ComponentProps, useState } from "react";
import { useWorkflowNames } from "../runs/common";
import { useMessages } from "./messages";

export const MEMBER_ROLES = ["viewer", "approver", "editor", "owner"] as const;
export type MemberRole = (typeof MEMBER_ROLES)[number];

export function RoleSelect(props: ComponentProps<"select">) {
  const messages = useMessages();
  return (
    <select name="role" {...props}>
      {MEMBER_ROLES.map((role) => (
        <option key={role} value={role}>
          {messages.roles[role]}
        </option>
      ))}
    </select>
  );
}

export function WorkflowSelect(props: ComponentProps<"select">) {
  const messages = useMessages();
  // The chosen one stays in the list once it is deleted. Else "All workflows" would take its place.
  const [chosen, setChosen] = useState("");
  const names = new Set([...useWorkflowNames(), String(props.value ?? chosen)].filter(Boolean));
  return (
    <select name="workflow" onChange={(event) => setChosen(event.target.value)} {...props}>
      <option value="">{messages.allWorkflows}</option>
      {[...names].map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
