import { useMutation, useQuery } from "@tanstack/react-query";
import { FileText, Trash2, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { toast } from "sonner";
import { api, Problem, type Schemas } from "../../api/client";
import { fetchAllPages, invalidator, LIVE_QUERY, POLL_MS } from "../../api/queries";
import { Button, IconButton } from "../../ui/controls";
import { FormDialog } from "../../ui/dialogs";
import { defineMessages, useCommonMessages, useFormats } from "../../ui/messages";
import { Badge, QueryResult } from "../../ui/states";
import { useUnsaved } from "../../ui/UnsavedGuard";
import { useDraft } from "../draft";
import { useMessages } from "./messages";
import { SettingFrame } from "./SettingFrame";

const ROUTE = "/api/v1/workflows/{name}/documents";
const INDEXING_POLL_MS = 1500;
const TONES = { indexing: "accent", ready: "good", failed: "bad" } as const;

const useDocumentMessages = defineMessages(
  {
    notReplaced: "The new file could not be read, so this earlier one is still searched.",
    notAsked: (name: string) => `${name} is already a document. Upload it again to replace it.`,
    replace: "Replace",
    replaceTitle: (name: string) => `Replace ${name}?`,
    replaceHint: (time: string) =>
      `A document of this name was uploaded on ${time}. The new file takes its place at once, for the published version too.`,
    changed: "Someone replaced it meanwhile. Check the date above before you replace theirs.",
  },
  {
    notReplaced: "Le nouveau fichier est illisible : la recherche garde donc celui-ci.",
    notAsked: (name) => `Le document ${name} existe déjà. Envoyez-le de nouveau pour le remplacer.`,
    replace: "Remplacer",
    replaceTitle: (name) => `Remplacer ${name} ?`,
    replaceHint: (time) =>
      `Un document de ce nom a été envoyé le ${time}. Le nouveau fichier prend aussitôt sa place, y compris pour la version publiée.`,
    changed:
      "Quelqu’un l’a remplacé entre-temps. Vérifiez la date ci-dessus avant de remplacer le sien.",
  },
);

type Document = Schemas["WorkflowDocument"];
/** A file, and the document that has its name. */
type NameConflict = { file: File; document: Document };

const fetchDocuments = (name: string) =>
  fetchAllPages((cursor) => api.GET(ROUTE, { params: { path: { name }, query: { cursor } } }));

/**
 * Uploads a file. Replaces no document but the one whose id is given. Any other of its name comes
 * back.
 */
async function uploadDocument(
  name: string,
  file: File,
  replaces = "",
): Promise<NameConflict | undefined> {
  const form = new FormData();
  form.set("file", file);
  const params = { path: { name }, query: { replaces } };
  try {
    await api.POST(ROUTE, { params, body: { file: "" }, bodySerializer: () => form });
  } catch (error) {
    const isTaken = error instanceof Problem && error.code === "already_exists";
    const named = (each: Document) => each.name.normalize() === file.name.normalize();
    const document = isTaken && (await fetchDocuments(name)).find(named);
    if (!document) throw error;
    return { file, document };
  } finally {
    await invalidator("documents", name)();
  }
}

/** The workflow's documents, which all its `file_search` nodes share. */
export function Documents() {
  const messages = useMessages();
  const own = useDocumentMessages();
  const common = useCommonMessages();
  const name = useDraft((each) => each.name);
  const chooser = useRef<HTMLInputElement>(null);
  const formats = useFormats();
  const [doomed, setDoomed] = useState<Document>();
  const [clashes, setClashes] = useState<NameConflict[]>([]);
  const [clash] = clashes;
  const refresh = invalidator("documents", name);
  const query = useQuery({
    ...LIVE_QUERY,
    queryKey: ["documents", name],
    queryFn: () => fetchDocuments(name),
    refetchInterval: ({ state }) =>
      state.data?.some((each) => each.status === "indexing") ? INDEXING_POLL_MS : POLL_MS,
  });
  const upload = useMutation({
    // One file that is refused does not stop the others.
    async mutationFn(files: File[]) {
      const refusals: string[] = [];
      for (const file of files) {
        const found = await uploadDocument(name, file).catch((error: Error) => {
          refusals.push(`${file.name}: ${error.message}`);
        });
        // Another node's panel may be open by now, and this one gone.
        if (found && !chooser.current) refusals.push(own.notAsked(file.name));
        else if (found) setClashes((all) => [...all, found]);
      }
      if (!chooser.current) for (const refusal of refusals) toast.error(refusal);
      return refusals;
    },
  });
  useUnsaved({ isUnsaved: () => upload.isPending });
  const replace = async ({ file, document }: NameConflict) => {
    const newer = await uploadDocument(name, file, document.id);
    if (!newer) return;
    setClashes((all) => all.with(0, newer));
    throw new Error(own.changed);
  };
  const notes = upload.data?.map((message) => ({ setting: "", message, tone: "bad" as const }));
  const remove = (document_id: string) =>
    api.DELETE(`${ROUTE}/{document_id}`, { params: { path: { name, document_id } } }).then(refresh);
  return (
    <SettingFrame label={messages.documents} hint={messages.documentsHint} notes={notes}>
      {(aria) => (
        <>
          <QueryResult query={query}>
            {(documents) =>
              documents.map((each) => (
                <div key={each.id} className="document">
                  <div className="row">
                    <FileText />
                    <span className="grow clip" title={each.name}>
                      {each.name}
                    </span>
                    <Badge tone={TONES[each.status]}>{messages.statuses[each.status]}</Badge>
                    <IconButton
                      label={messages.remove(each.name)}
                      icon={Trash2}
                      onClick={() => setDoomed(each)}
                    />
                  </div>
                  {each.error && <p className="note bad">{each.error}</p>}
                  {each.replacement_error && (
                    <p className="note bad">
                      {own.notReplaced} {each.replacement_error}
                    </p>
                  )}
                  {each.notes?.map((note) => (
                    <p key={note} className="note">
                      {note}
                    </p>
                  ))}
                </div>
              ))
            }
          </QueryResult>
          <input
            ref={chooser}
            id={aria?.id}
            type="file"
            multiple
            hidden
            onChange={(event) => {
              upload.mutate([...(event.target.files ?? [])]);
              event.target.value = "";
            }}
          />
          <Button
            className="drop"
            icon={Upload}
            busy={upload.isPending}
            onClick={() => chooser.current?.click()}
            onDragOver={(event) => event.preventDefault()}
            onDrop={(event) => {
              event.preventDefault();
              upload.mutate([...event.dataTransfer.files]);
            }}
          >
            {messages.upload}
          </Button>
          {clash && (
            <FormDialog
              key={clash.file.name}
              danger
              title={own.replaceTitle(clash.document.name)}
              action={own.replace}
              onSubmit={() => replace(clash)}
              onClose={() => setClashes((all) => all.filter(({ file }) => file !== clash.file))}
            >
              <p>{own.replaceHint(formats.time(clash.document.uploaded_at))}</p>
            </FormDialog>
          )}
          {doomed && (
            <FormDialog
              danger
              title={messages.remove(doomed.name)}
              action={common.delete}
              onSubmit={() => remove(doomed.id)}
              onClose={() => setDoomed(undefined)}
            >
              <p>{messages.deleteDocument}</p>
            </FormDialog>
          )}
        </>
      )}
    </SettingFrame>
  );
}
