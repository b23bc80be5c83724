/** A menu and a switch, shared by the forms that are drawn from a schema. */

export type Aria = { id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean };
type Labelled = { label: string; aria?: Aria };

export type Option = [value: string, text: string];

type SelectProps = Labelled & {
  value: string;
  options: Option[];
  required?: boolean;
  onChange: (value: string) => void;
};

export function Select({ label, aria, value, options, required, onChange }: SelectProps) {
  return (
    <select
      {...aria}
      aria-label={label}
      value={value}
      required={required}
      onChange={(event) => onChange(event.target.value)}
    >
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

type SwitchProps = Labelled & {
  on: boolean;
  onChange: (on: boolean) => void;
};

export function Switch({ label, aria, on, onChange }: SwitchProps) {
  return (
    <input
      {...aria}
      type="checkbox"
      role="switch"
      className="switch"
      aria-label={label}
      aria-checked={on}
      checked={on}
      onChange={(event) => onChange(event.target.checked)}
    />
  );
}
