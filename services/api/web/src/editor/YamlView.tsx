import { useState } from "react";
import { CodeEditor } from "../ui/CodeEditor";
import { Button } from "../ui/controls";
import { replaceSource, useDraft } from "./draft";
import { useChecked } from "./transfer";
import { useWords } from "./words";

/** Each keystroke reaches the draft, unless it leaves a text that cannot be read. */
export default function YamlView() {
  const words = useWords();
  const checked = useChecked();
  const source = useDraft((each) => each.source);
  const readOnly = useDraft((each) => each.readOnly);
  const [broken, setBroken] = useState<{ text: string; fault: string }>();
  const onChange = (text: string) => {
    try {
      replaceSource(checked(text), "yaml");
      setBroken(undefined);
    } catch (error) {
      setBroken({ text, fault: (error as Error).message });
    }
  };
  return (
    <>
      <CodeEditor
        language="yaml"
        label={words.yaml}
        readOnly={readOnly}
        value={broken?.text ?? source}
        onChange={onChange}
      />
      {broken && (
        <div className="callout bad row" role="alert">
          <span className="grow">{`${words.notApplied} ${broken.fault}`}</span>
          <Button onClick={() => setBroken(undefined)}>{words.discard}</Button>
        </div>
      )}
    </>
  );
}
