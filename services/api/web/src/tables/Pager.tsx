import { ChevronLeft, ChevronRight } from "lucide-react";
import { IconButton } from "../ui/controls";
import { useFormats } from "../ui/messages";
import { useMessages } from "./messages";

type Props = { offset: number; size: number; total: number; goTo: (row: number) => void };

export function Pager({ offset, size, total, goTo }: Props) {
  const messages = useMessages();
  const formats = useFormats();
  return (
    <>
      {total > size && (
        <input
          type="number"
          min={1}
          max={total}
          style={{ width: 130 }}
          aria-label={messages.goTo}
          placeholder={messages.goTo}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || !event.currentTarget.value) return;
            goTo(Math.round(event.currentTarget.valueAsNumber) - 1);
            event.currentTarget.value = "";
          }}
        />
      )}
      {total > 0 && (
        <div className="row">
          <span className="muted" role="status">
            {messages.range(
              [offset + 1, Math.min(offset + size, total), total].map(formats.number),
            )}
          </span>
          <IconButton
            label={messages.previous}
            icon={ChevronLeft}
            disabled={!offset}
            onClick={() => goTo(offset - size)}
          />
          <IconButton
            label={messages.next}
            icon={ChevronRight}
            disabled={offset + size >= total}
            onClick={() => goTo(offset + size)}
          />
        </div>
      )}
    </>
  );
}
