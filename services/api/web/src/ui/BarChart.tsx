import "./barChart.css";

type Bar = { label: string; value: number };
type Props = { title: string; colour: string; bars: Bar[]; format: (value: number) => string };

export function BarChart({ title, colour, bars, format }: Props) {
  const top = Math.max(0, ...bars.map((bar) => bar.value));
  const text = (bar: Bar) => `${bar.label}: ${format(bar.value)}`;
  return (
    <figure className="card stack bars">
      <figcaption>
        <h2>{title}</h2>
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
              <b
                style={{
                  height: `${top && (100 * bar.value) / top}%`,
                  minHeight: bar.value ? 2 : 0,
                  background: colour,
                }}
              />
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
