import { Problem } from "../api/client";
import { Button } from "../ui/controls";
import { useCommonWords, useFormats } from "../ui/words";
import { shownText } from "./cells";
import type { Edit, Edits } from "./edits";
import { type Column, useDecimalComma } from "./rows";
import { useWords } from "./words";

const CHARS_QUOTED = 80;
const ISO_DAY = /^(\d{4}-\d\d-\d\d)[T ]?/;

type Props = { edits: Edits; mayEdit: boolean; columns?: Column[] };

/** What could not be saved, with its text, its cause and the ways forward. */
export function FailedEdits({ unsaved, ...props }: Props & { unsaved: Edit[] }) {
  const failed = unsaved.filter((edit) => edit.obstacle);
  if (!failed.length) return null;
  return (
    <div className="stack failed-edits">
      {failed.map((edit) => (
        <FailedEdit key={edit.key} edit={edit} {...props} />
      ))}
    </div>
  );
}

function FailedEdit({ edit, edits, mayEdit, columns = [] }: Props & { edit: Edit }) {
  const words = useWords();
  const common = useCommonWords();
  const formats = useFormats();
  const decimalComma = useDecimalComma();
  const { typed, page, obstacle: { error, ambiguity, conflicts } = {} } = edit;
  const column = [...columns, ...page.columns].find((each) => each.id === typed.column)?.name ?? "";
  const place = words.cell(
    column,
    page.offset + page.rows.findIndex(({ id }) => id === typed.row) + 1,
  );
  const theirs = shownText(conflicts?.[0]?.found).slice(0, CHARS_QUOTED);
  const isGone = error instanceof Problem && error.code === "not_found";
  const meaning = (value: unknown) => {
    const text = `${value}`;
    if (ISO_DAY.test(text)) return text.replace(ISO_DAY, (_, day) => `${formats.day(day)} `).trim();
    return decimalComma ? text.replace(".", ",") : text;
  };
  return (
    <div className="callout bad stack" role="alert">
      <p>
        <strong>{words.notSavedAt(place)}</strong> {error?.message}
        {ambiguity && words.twoMeanings(ambiguity.text)}
        {conflicts && words.changedMeanwhile(conflicts.length, theirs)}
      </p>
      <div className="row wrap">
        <textarea className="grow" readOnly aria-label={words.unsavedText} value={typed.text} />
        {mayEdit && ambiguity && (
          <>
            {Object.entries(ambiguity.meanings).map(([choice, value]) => (
              <Button
                key={choice}
                onClick={() => edits.readAs(edit, { [ambiguity.option]: choice })}
              >
                {meaning(value)}
              </Button>
            ))}
            <Button onClick={() => edits.readAs(edit, { as_text: true })}>{words.keepText}</Button>
          </>
        )}
        {mayEdit && conflicts && (
          <Button onClick={() => edits.overwrite(edit)}>{words.overwrite}</Button>
        )}
        {mayEdit && error && !isGone && (
          <Button onClick={() => edits.retry(edit)}>{common.retry}</Button>
        )}
        <Button onClick={() => edits.discard(edit)}>{words.discard}</Button>
      </div>
    </div>
  );
}
