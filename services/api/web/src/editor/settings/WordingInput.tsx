/** The control for a text that people read, which may be written once or in each language. */
import { Languages } from "lucide-react";
import { isRecord } from "../../api/json";
import { Button } from "../../ui/controls";
import { switchChoice } from "./changes";
import { ObjectInput } from "./collections";
import { type ControlProps, useForm } from "./formContext";
import { TextInput } from "./inputs";
import { useMessages } from "./messages";
import { translationsIn } from "./schema";

export function WordingInput(props: ControlProps) {
  const { schema, path, value, label } = props;
  const messages = useMessages();
  const { id, catalog } = useForm();
  const isTranslated = isRecord(value);
  const choice = isTranslated
    ? { from: "each", to: "one", blank: value.en ?? value.fr }
    : { from: "one", to: "each", blank: { en: value ?? "", fr: value ?? "" } };
  const action = isTranslated ? messages.oneText : messages.translate;
  return (
    <>
      {isTranslated ? (
        <ObjectInput {...props} schema={translationsIn(schema) ?? {}} />
      ) : (
        <TextInput {...props} schema={{ type: "string" }} />
      )}
      {value != null && (
        <Button
          className="add"
          icon={Languages}
          aria-label={`${action}: ${label}`}
          onClick={() => switchChoice(catalog, id, path, choice)}
        >
          {action}
        </Button>
      )}
    </>
  );
}
