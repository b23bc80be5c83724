import { useSearchParams } from "react-router";

type Props = { name: string; label: string; options: [value: string, text: string][] };

/**
 * A filter whose value is in the URL, so that a filtered list can be shared. The first option is
 * the default.
 */
export function Filter({ name, label, options }: Props) {
  const [params, setParams] = useSearchParams();
  function choose(value: string) {
    const changed = new URLSearchParams(params);
    if (value === options[0]?.[0]) changed.delete(name);
    else changed.set(name, value);
    setParams(changed, { replace: true });
  }
  return (
    <select
      aria-label={label}
      className="filter"
      value={params.get(name) ?? options[0]?.[0]}
      onChange={(event) => choose(event.target.value)}
    >
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}
