import { useLayoutEffect, useRef } from "react";
import { useLocation } from "react-router";
import { parseJson } from "../../api/json";

type Place = { top: number; rows: number; link: string | null };
type List = {
  /** Undefined until all that gives the page its height has been read. */
  rows: number | undefined;
  /** Given if there are more rows, and none is being read. */
  loadMore?: () => unknown;
  isLoadingMore: boolean;
};

/**
 * Brings back a list's length, scroll position and focused link on Back or a reload. The browser
 * does not, as it is `main` that scrolls.
 */
export function usePlace({ rows, loadMore, isLoadingMore }: List) {
  const { key, search } = useLocation();
  const name = `sabar.place.${key}${search}`;
  const restored = useRef<string>(undefined);
  useLayoutEffect(() => {
    const main = document.getElementById("main");
    if (!main || rows === undefined) return;
    if (restored.current !== name) {
      const place = parseJson<Place | null>(sessionStorage.getItem(name) ?? "null");
      if (place && rows < place.rows && (loadMore || isLoadingMore)) return void loadMore?.();
      restored.current = name;
      main.scrollTop = place?.top ?? 0;
      const links = [...main.querySelectorAll("a")];
      links.find((each) => each.href === place?.link)?.focus({ preventScroll: true });
    }
    const save = () => {
      const focused = document.activeElement;
      const link = focused instanceof HTMLAnchorElement ? focused.href : null;
      const place: Place = { top: main.scrollTop, rows, link };
      sessionStorage.setItem(name, JSON.stringify(place));
    };
    for (const type of ["scroll", "click"]) main.addEventListener(type, save, true);
    return () => {
      for (const type of ["scroll", "click"]) main.removeEventListener(type, save, true);
    };
  }, [name, rows, loadMore, isLoadingMore]);
}
