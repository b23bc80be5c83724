import "./bars.css";

export type Series = { name: string; colour: string };
export type Bar = { label: string; values: number[] };

type Props = { title: string; series: Series[]; bars: Bar[]; format: (value: number) => string };

/** Each bar draws its values from one base, the later in front: give the largest first. */
export function Bars({ title, series, bars, format }: Props) {
  const top = Math.max(0, ...bars.flatMap((bar) => bar.values));
  const text = (bar: Bar) =>
    `${bar.label}: ${series.map((each, at) => `${each.name} ${format(bar.values[at] ?? 0)}`).join(", ")}`;
  return (
    <figure className="card stack bars">
      <figcaption className="row wrap">
        <h2 className="grow">{title}</h2>
        {series.length > 1 &&
          series.map((each) => (
            <small key={each.name} className="row muted">
              <i style={{ background: each.colour }} />
              {each.name}
            </small>
          ))}
      </figcaption>
      <div className="plot">
        <div className="scale muted" aria-hidden>
          <small>{top > 0 && format(top)}</small>
          <small>0</small>
        </div>
        <ol>
          {bars.map((bar) => (
            <li key={bar.label} title={text(bar)}>
              <span className="unseen">{text(bar)}</span>
              {series.map((each, at) => (
                <b
                  key={each.name}
                  style={{
                    height: `${top && (100 * (bar.values[at] ?? 0)) / top}%`,
                    minHeight: bar.values[at] ? 2 : 0,
                    background: each.colour,
                  }}
                />
              ))}
            </li>
          ))}
        </ol>
        <div className="ends muted" aria-hidden>
          <small>{bars[0]?.label}</small>
          <small>{bars.at(-1)?.label}</small>
        </div>
      </div>
    </figure>
  );
}
