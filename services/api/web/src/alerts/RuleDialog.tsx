import { useState } from "react";
import { WorkflowSelect } from "../settings/selects";
import { Field } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { useCommonMessages } from "../ui/messages";
import { NameField } from "../ui/NameField";
import { usePreferences } from "../ui/preferences";
import { ConditionFields, DurationField } from "./ConditionFields";
import { type Destination, DestinationFields } from "./DestinationFields";
import { useMessages } from "./messages";
import { type Rule, type RuleView, saveRule } from "./queries";
import {
  CONDITIONS,
  conditionForms,
  conditionsOf,
  NEW_RULE,
  secondsOf,
  typedDuration,
} from "./ruleForm";

/** Adds a rule or, given one, edits it. */
export function RuleDialog({ stored, onClose }: { stored?: RuleView; onClose: () => void }) {
  const messages = useMessages();
  const common = useCommonMessages();
  const ownLanguage = usePreferences((each) => each.language);
  const rule = stored?.rule ?? NEW_RULE;
  const [workflow, setWorkflow] = useState(rule.workflow ?? "");
  const [forms, setForms] = useState(() => conditionForms(rule));
  const [overAfter, setOverAfter] = useState(() => typedDuration(Number(rule.over_after ?? 300)));
  const [destinations, setDestinations] = useState<Destination[]>(() =>
    (rule.notify ?? [{ connection: "" }]).map(({ connection, to = [] }, id) => ({
      id,
      connection,
      to: to.join(", "),
    })),
  );

  async function save({ name = "", language, notify_over }: Record<string, string>) {
    const notify = destinations.map(({ connection, to }) => ({
      connection,
      to: to.split(/[,;]/).flatMap((each) => each.trim() || []),
    }));
    await saveRule(stored?.name ?? name, stored?.revision ?? 0, {
      ...rule,
      ...conditionsOf(forms, messages),
      workflow: workflow || null,
      notify,
      language: language as Rule["language"],
      over_after: secondsOf(overAfter),
      notify_over: Boolean(notify_over),
    });
  }

  return (
    <FormDialog
      wide
      title={stored ? messages.edit(stored.name) : messages.newRule}
      action={common.save}
      onSubmit={save}
      onClose={onClose}
    >
      {!stored && <NameField label={messages.name} />}
      <Field label={messages.workflow}>
        <WorkflowSelect value={workflow} onChange={(event) => setWorkflow(event.target.value)} />
      </Field>
      <DestinationFields value={destinations} onChange={setDestinations} />
      <fieldset className="alert-group">
        <legend>{messages.watches}</legend>
        {CONDITIONS.map((name) => (
          <ConditionFields
            key={name}
            name={name}
            value={forms[name]}
            onChange={(form) => setForms({ ...forms, [name]: form })}
          />
        ))}
      </fieldset>
      <div className="alert-fields">
        <Field label={messages.language}>
          <select name="language" defaultValue={rule.language ?? ownLanguage}>
            <option value="en">English</option>
            <option value="fr">Français</option>
          </select>
        </Field>
        <DurationField label={messages.overAfter} value={overAfter} onChange={setOverAfter} />
      </div>
      <label className="row">
        <input type="checkbox" name="notify_over" defaultChecked={rule.notify_over ?? true} />
        {messages.notifyOver}
      </label>
    </FormDialog>
  );
}
