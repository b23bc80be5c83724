import { type ComponentProps, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Button } from "./controls";

const GUARD_MS = 600;
/** A page that follows its own growth, as a chat does, scrolls up to this many frames later. */
const SCROLL_LAG = 2;

/** Where it is on the screen, and a sign of the layout that scrolling alone does not change. */
function measure(element: Element) {
  const { top, left } = element.getBoundingClientRect();
  let [scrolled, heights] = [0, 0];
  for (let each = element.parentElement; each; each = each.parentElement) {
    scrolled += each.scrollTop;
    heights += each.scrollHeight;
  }
  return { top, left, layout: [top + scrolled, left, heights].map(Math.round).join() };
}

/**
 * A button that ignores clicks for a moment after it appears or the page moves it, since such a
 * click was aimed at what was there before.
 */
export function GuardedButton({ onClick, ...rest }: ComponentProps<typeof Button>) {
  const button = useRef<HTMLButtonElement>(null);
  const [isSteady, setSteady] = useState(false);
  useEffect(() => {
    const element = button.current as Element;
    let [last, movedAt, sinceReflow] = [measure(element), performance.now(), 0];
    let steady = false;
    // No event tells that an element has moved.
    let frame = requestAnimationFrame(function watch(now) {
      frame = requestAnimationFrame(watch);
      const place = measure(element);
      sinceReflow = place.layout === last.layout ? sinceReflow + 1 : 0;
      const distance = Math.hypot(place.top - last.top, place.left - last.left);
      if (distance >= 1 && sinceReflow <= SCROLL_LAG) movedAt = now;
      last = place;
      if (steady === now - movedAt >= GUARD_MS) return;
      steady = !steady;
      flushSync(() => setSteady(steady));
    });
    return () => cancelAnimationFrame(frame);
  }, []);
  return (
    <Button
      {...rest}
      ref={button}
      // Unlike `disabled`, this leaves it the focus.
      aria-disabled={!isSteady}
      onClick={(event) => {
        const byKeyboard = event.detail === 0;
        if (isSteady || byKeyboard) onClick?.(event);
      }}
    />
  );
}
