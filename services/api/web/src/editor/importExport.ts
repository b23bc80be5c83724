/** Imports and exports workflow files in the browser. */
import { isMap } from "yaml";
import { useMessages } from "./messages";
import { parse, sourceError } from "./yamlDocument";

export function chooseFile(onFile: (file: File) => void) {
  const input = Object.assign(document.createElement("input"), {
    type: "file",
    accept: ".yaml,.yml,.json",
  });
  input.onchange = () => input.files?.[0] && onFile(input.files[0]);
  input.click();
}

export function download(name: string, source: string) {
  const href = URL.createObjectURL(new Blob([source], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.yaml` }).click();
  URL.revokeObjectURL(href);
}

/** Gives a text back if it can be edited as a workflow, and else throws the reason. */
export function useSourceCheck() {
  const messages = useMessages();
  return (source: string) => {
    const document = parse(source);
    const fault = sourceError(document);
    if (fault) throw new Error(fault);
    if (!isMap(document.contents) || !document.has("nodes")) throw new Error(messages.notWorkflow);
    return source;
  };
}
