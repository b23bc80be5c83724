import { useMutation, useQuery } from "@tanstack/react-query";
import { FileText, Trash2, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { api, type Schemas } from "../../api/client";
import { everyPage, refreshing } from "../../api/queries";
import { Button, IconButton } from "../../ui/controls";
import { FormDialog } from "../../ui/dialogs";
import { Badge, Loaded } from "../../ui/states";
import { defineWords, useCommonWords } from "../../ui/words";
import { useDraft } from "../draft";
import { Frame } from "./Frame";
import { useWords } from "./words";

const ROUTE = "/api/v1/workflows/{name}/documents";
const TONES = { indexing: "accent", ready: "good", failed: "bad" } as const;

const useDocumentWords = defineWords(
  { notReplaced: "The new file could not be read, so this earlier one is still searched." },
  { notReplaced: "Le nouveau fichier est illisible : la recherche garde donc celui-ci." },
);

/** The workflow's documents, which all its `file_search` nodes share. */
export function Documents() {
  const words = useWords();
  const own = useDocumentWords();
  const common = useCommonWords();
  const name = useDraft((each) => each.name);
  const chooser = useRef<HTMLInputElement>(null);
  const [doomed, setDoomed] = useState<Schemas["WorkflowDocument"]>();
  const refresh = refreshing("documents", name);
  const query = useQuery({
    queryKey: ["documents", name],
    queryFn: () =>
      everyPage((cursor) => api.GET(ROUTE, { params: { path: { name }, query: { cursor } } })),
    refetchInterval: ({ state }) => state.data?.some((each) => each.status === "indexing") && 1500,
  });
  const upload = useMutation({
    // One file that is refused does not stop the others.
    async mutationFn(files: File[]) {
      const refusals: string[] = [];
      for (const file of files) {
        const form = new FormData();
        form.set("file", file);
        await api
          .POST(ROUTE, {
            params: { path: { name } },
            body: { file: "" },
            bodySerializer: () => form,
          })
          .then(refresh, (error: Error) => refusals.push(`${file.name}: ${error.message}`));
      }
      return refusals;
    },
  });
  const notes = upload.data?.map((message) => ({ setting: "", message, tone: "bad" as const }));
  const remove = (document_id: string) =>
    api.DELETE(`${ROUTE}/{document_id}`, { params: { path: { name, document_id } } }).then(refresh);
  return (
    <Frame label={words.documents} hint={words.documentsHint} notes={notes}>
      {(aria) => (
        <>
          <Loaded query={query}>
            {(documents) =>
              documents.map((each) => (
                <div key={each.id} className="document">
                  <div className="row">
                    <FileText />
                    <span className="grow clip" title={each.name}>
                      {each.name}
                    </span>
                    <Badge tone={TONES[each.status]}>{words.statuses[each.status]}</Badge>
                    <IconButton
                      label={words.remove(each.name)}
                      icon={Trash2}
                      onClick={() => setDoomed(each)}
                    />
                  </div>
                  {each.error && <p className="note bad">{each.error}</p>}
                  {each.replacement_error && (
                    <p className="note bad">
                      {own.notReplaced} <span lang="en">{each.replacement_error}</span>
                    </p>
                  )}
                  {each.notes?.map((note) => (
                    <p key={note} className="note" lang="en">
                      {note}
                    </p>
                  ))}
                </div>
              ))
            }
          </Loaded>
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
            {words.upload}
          </Button>
          {doomed && (
            <FormDialog
              danger
              title={words.remove(doomed.name)}
              action={common.delete}
              onSubmit={() => remove(doomed.id)}
              onClose={() => setDoomed(undefined)}
            >
              <p>{words.deleteDocument}</p>
            </FormDialog>
          )}
        </>
      )}
    </Frame>
  );
}
