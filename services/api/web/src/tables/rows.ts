/** One page of a table's rows, and the edits on their way to the server. */
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { queries } from "../api/queries";
import { usePreferences } from "../ui/preferences";
import { parseExactly, typedValue } from "./cells";

export type Row = Schemas["Row"];
export type Edit = { row: string; column: string; text: string; failed?: boolean };

const ROWS = "/api/v1/tables/{name}/rows";

export function useDecimalComma() {
  return usePreferences((each) => each.language) === "fr";
}

export function useRows(name: string, offset: number, limit: number) {
  return useQuery({
    queryKey: ["tables", name, "rows", offset, limit],
    queryFn: async () => {
      const params = { path: { name }, query: { offset, limit } };
      const text = await read(api.GET(ROWS, { params, parseAs: "text" }));
      return { offset, rows: (parseExactly(text) as { items: Row[] }).items };
    },
    placeholderData: keepPreviousData,
    structuralSharing: false,
  });
}

/** An edit shows at once. If it is refused it stays, marked, so that nothing typed is lost. */
export function useEdits(name: string) {
  const decimalComma = useDecimalComma();
  const [edits, setEdits] = useState<Edit[]>([]);
  const { mutate } = useMutation({
    scope: { id: `table ${name}` },
    async mutationFn({ row, column, text }: Edit) {
      const answer = await read(
        api.PATCH(`${ROWS}/{row_id}`, {
          params: { path: { name, row_id: row } },
          body: { cells: { [column]: typedValue(text, decimalComma) } },
          parseAs: "text",
        }),
      );
      return parseExactly(answer) as Row;
    },
    onSuccess(saved, edit) {
      const pages = { queryKey: ["tables", name, "rows"] };
      queries.setQueriesData<{ rows: Row[] }>(
        pages,
        (page) => page && { ...page, rows: page.rows.map((r) => (r.id === saved.id ? saved : r)) },
      );
      // A page on its way may have been read before this edit.
      if (queries.isFetching(pages)) queries.invalidateQueries(pages);
      setEdits((all) => all.filter((each) => each !== edit));
    },
    onError: (_, edit) =>
      setEdits((all) => all.map((each) => (each === edit ? { ...edit, failed: true } : each))),
  });
  const save = useCallback(
    (edit: Edit) => {
      const isOther = (each: Edit) => each.row !== edit.row || each.column !== edit.column;
      setEdits((all) => [...all.filter(isOther), edit]);
      mutate(edit);
    },
    [mutate],
  );
  const unsaved = edits.length > 0;
  useEffect(() => {
    if (!unsaved) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [unsaved]);
  return { edits, save };
}
