/** One page of a table's rows, and the edits on their way to the server. */
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useCallback, useState } from "react";
import { toast } from "sonner";
import { api, read, type Schemas } from "../api/client";
import { queries } from "../api/queries";
import { usePreferences } from "../ui/preferences";
import { useUnsaved } from "../ui/Unsaved";
import { cellOf, isPadded, lostItsZero, valueAmong } from "./cells";
import { useWords } from "./words";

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
      return { offset, rows: (await read(api.GET(ROWS, { params }))).items };
    },
    placeholderData: keepPreviousData,
  });
}

/** A column's values in the rows that have been loaded. */
function loaded(name: string, column: string, edited: string): unknown[] {
  return queries
    .getQueriesData<{ rows: Row[] }>({ queryKey: ["tables", name, "rows"] })
    .flatMap(([, page]) => page?.rows ?? [])
    .flatMap(({ id, cells }) => {
      const value = cellOf(cells, column);
      // Taking the apostrophe off a column's only '42 must make it a number.
      return id !== edited || isPadded(value) ? [value] : [];
    });
}

/** An edit shows at once. If it is refused it stays, marked, so that nothing typed is lost. */
export function useEdits(name: string) {
  const decimalComma = useDecimalComma();
  const words = useWords();
  const [edits, setEdits] = useState<Edit[]>([]);
  const { mutate } = useMutation({
    scope: { id: `table ${name}` },
    async mutationFn({ row, column, text }: Edit) {
      const others = loaded(name, column, row);
      const value = valueAmong(others, text, decimalComma);
      const answer = await read(
        api.PATCH(`${ROWS}/{row_id}`, {
          params: { path: { name, row_id: row } },
          body: { cells: { [column]: value } },
        }),
      );
      if (lostItsZero(others, text, value)) toast(words.readAsNumber(text.trim(), `${value}`));
      return answer;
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
  useUnsaved({ isUnsaved: () => edits.length > 0 });
  return { edits, save };
}
