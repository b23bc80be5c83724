import { Problem } from "../api/client";
import { Button } from "../ui/controls";
import { useCommonMessages, useFormats } from "../ui/messages";
import { shownText } from "./cells";
import type { Edit, EditQueue } from "./editQueue";
import { useMessages } from "./messages";
import { type Column, useDecimalComma } from "./rows";

const CHARS_QUOTED = 80;
const ISO_DAY = /^(\d{4}-\d\d-\d\d)[T ]?/;

type Props = { edits: EditQueue; mayEdit: boolean; columns?: Column[] };

/** Lists the edits that could not be saved, each with its text, its cause and what to do. */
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
  const messages = useMessages();
  const common = useCommonMessages();
  const formats = useFormats();
  const decimalComma = useDecimalComma();
  const { typed, page, obstacle: { error, ambiguity, conflicts } = {} } = edit;
  const column = [...columns, ...page.columns].find((each) => each.id === typed.column)?.name ?? "";
  const place = messages.cell(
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
        <strong>{messages.notSavedAt(place)}</strong> {error?.message}
        {ambiguity && messages.twoMeanings(ambiguity.text)}
        {conflicts && messages.changedMeanwhile(conflicts.length, theirs)}
      </p>
      <div className="row wrap">
        <textarea className="grow" readOnly aria-label={messages.unsavedText} value={typed.text} />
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
            <Button onClick={() => edits.readAs(edit, { as_text: true })}>
              {messages.keepText}
            </Button>
          </>
        )}
        {mayEdit && conflicts && (
          <Button onClick={() => edits.overwrite(edit)}>{messages.overwrite}</Button>
        )}
        {mayEdit && error && !isGone && (
          <Button onClick={() => edits.retry(edit)}>{common.retry}</Button>
        )}
        <Button onClick={() => edits.discard(edit)}>{messages.discard}</Button>
      </div>
    </div>
  );
}
