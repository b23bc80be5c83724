import { useId } from "react";
import { AMOUNT_INPUT } from "../ui/amounts";
import { Field } from "../ui/controls";
import { Select } from "../ui/inputs";
import { useMessages } from "./messages";
import {
  type Condition,
  type ConditionForm,
  SETTINGS,
  type Setting,
  type Typed,
  type Unit,
} from "./ruleForm";

type Edits<Value> = { value: Value; onChange: (value: Value) => void };

/** A condition's box, and its settings while that is ticked. */
export function ConditionFields({
  name,
  value,
  onChange,
}: Edits<ConditionForm> & { name: Condition }) {
  const messages = useMessages();
  const hint = useId();
  return (
    <fieldset className="alert-condition" aria-label={messages.conditions[name]}>
      <div className="row wrap">
        <label className="row">
          <input
            type="checkbox"
            aria-describedby={hint}
            checked={value.on}
            onChange={(event) => onChange({ ...value, on: event.target.checked })}
          />
          <b>{messages.conditions[name]}</b>
        </label>
        <small id={hint} className="muted">
          {messages.conditionHints[name]}
        </small>
      </div>
      {value.on && (
        <div className="alert-fields">
          {SETTINGS[name].map((setting, at) => (
            <SettingField
              key={setting.key}
              setting={setting}
              value={value.typed[at] as Typed}
              onChange={(typed) => onChange({ ...value, typed: value.typed.with(at, typed) })}
            />
          ))}
        </div>
      )}
    </fieldset>
  );
}

function SettingField({ setting, value, onChange }: Edits<Typed> & { setting: Setting }) {
  const messages = useMessages();
  const { key, kind, optional } = setting;
  const label = messages.settings[key];
  if (kind === "duration") {
    return <DurationField label={label} optional={optional} value={value} onChange={onChange} />;
  }
  const type = (event: { target: { value: string } }) =>
    onChange({ ...value, text: event.target.value });
  return (
    <Field label={label}>
      {Array.isArray(kind) ? (
        <select value={value.text} onChange={type}>
          {kind.map((choice) => (
            <option key={choice} value={choice}>
              {messages.choices[choice]}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...AMOUNT_INPUT}
          required={!optional}
          placeholder={optional ? messages.noLimit : undefined}
          value={value.text}
          onChange={type}
        />
      )}
    </Field>
  );
}

export function DurationField(props: Edits<Typed> & { label: string; optional?: boolean }) {
  const { label, optional, value, onChange } = props;
  const messages = useMessages();
  return (
    <div className="alert-duration">
      <Field label={label}>
        <input
          {...AMOUNT_INPUT}
          required={!optional}
          value={value.text}
          onChange={(event) => onChange({ ...value, text: event.target.value })}
        />
      </Field>
      <Select
        label={messages.unitOf(label)}
        value={value.unit}
        options={Object.entries(messages.units)}
        onChange={(unit) => onChange({ ...value, unit: unit as Unit })}
      />
    </div>
  );
}
