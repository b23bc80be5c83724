/**
 * Explains why a text is not YAML, in the reader's language. The parser's own messages are English.
 */
import type { ErrorCode, YAMLError } from "yaml";
import { defineMessages } from "../ui/messages";

const CAUSES = {
  BLOCK_AS_IMPLICIT_KEY: "colon",
  MULTILINE_IMPLICIT_KEY: "key",
  BAD_INDENT: "indent",
  TAB_AS_INDENT: "tab",
  DUPLICATE_KEY: "duplicate",
  MISSING_CHAR: "missing",
  BAD_DQ_ESCAPE: "escape",
  BAD_SCALAR_START: "start",
  MULTIPLE_DOCS: "several",
} as const satisfies Partial<Record<ErrorCode, string>>;

const useMessages = defineMessages(
  {
    at: (line: number, cause: string) => `There is a mistake at line ${line}. ${cause}`.trim(),
    colon: "A text that holds a colon needs quotes. If it is a key, check its indentation.",
    key: "A key needs a colon and a space after it.",
    indent: "Check the indentation, and that brackets are closed.",
    tab: "Indent with spaces, not tabs.",
    duplicate: "This key is given twice.",
    missing: "A quote, a bracket, a comma or a colon is missing.",
    escape: "Between double quotes, a backslash is written twice.",
    start: "A text that begins with this sign needs quotes.",
    several: "There can be only one document.",
    alias: "An alias (* or <<) names nothing that fits, or repeats too much.",
  },
  {
    at: (line, cause) => `Il y a une erreur à la ligne ${line}. ${cause}`.trim(),
    colon:
      "Un texte qui contient un deux-points demande des guillemets. Si c’est une clé, vérifiez son indentation.",
    key: "Une clé doit être suivie d’un deux-points et d’une espace.",
    indent: "Vérifiez l’indentation, et que les crochets et accolades sont fermés.",
    tab: "Indentez avec des espaces, pas des tabulations.",
    duplicate: "Cette clé figure deux fois.",
    missing: "Il manque un guillemet, un crochet, une virgule ou un deux-points.",
    escape: "Entre guillemets doubles, une barre oblique inverse s’écrit deux fois.",
    start: "Un texte qui commence par ce signe demande des guillemets.",
    several: "Il ne peut y avoir qu’un document.",
    alias: "Un alias (* ou <<) ne désigne rien qui convienne, ou répète trop de choses.",
  },
);

export function syntaxErrorMessage({ code, linePos }: YAMLError): string {
  const messages = useMessages.now();
  const cause = code in CAUSES ? messages[CAUSES[code as keyof typeof CAUSES]] : "";
  return messages.at(linePos?.[0].line ?? 1, cause);
}

export const aliasErrorMessage = () => useMessages.now().alias;
