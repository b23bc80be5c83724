// Lists what overlaps, leaves the screen or scrolls sideways, in the top dialog or else the page.
async () => {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const SCROLLS = "[data-scrolls], [role=grid], .react-flow, .cm-editor, pre, input, textarea, select";
  const CONTROLS = "button, .button, input, select, textarea";
  const SLACK = 2;
  const root = [...document.querySelectorAll("[role=dialog]")].at(-1) ?? document.body;
  const faults = new Set();
  const name = (node) =>
    `"${(node.textContent || node.ariaLabel || node.nodeName).trim().slice(0, 40)}"`;
  const lineage = (element) => (element ? [element, ...lineage(element.parentElement)] : []);
  const isShown = (element) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    lineage(element).every((each) => getComputedStyle(each).clipPath === "none");

  // Each line of text and each control, less what the elements around it cut off.
  const boxes = [];
  function measure(node, element, rectangles) {
    const around = lineage(element);
    // What floats is meant to cover what is under it.
    const layer = around.find((each) => /absolute|fixed|sticky/.test(getComputedStyle(each).position));
    for (let { left, right, top, bottom } of rectangles) {
      for (const each of around) {
        if (getComputedStyle(each).overflowX === "visible") continue;
        const edge = each.getBoundingClientRect();
        [left, right] = [Math.max(left, edge.left), Math.min(right, edge.right)];
        if (each.contains(root) || each.matches("main")) continue;
        [top, bottom] = [Math.max(top, edge.top), Math.min(bottom, edge.bottom)];
      }
      if (right > left && bottom > top) boxes.push({ node, layer, left, right, top, bottom });
    }
  }

  for (const element of [root, ...root.querySelectorAll("*"), ...lineage(root.parentElement)]) {
    if (element.parentElement?.closest(SCROLLS) || !isShown(element)) continue;
    if (element.matches(CONTROLS)) measure(element, element, element.getClientRects());
    if (element.matches(SCROLLS)) continue;
    const style = getComputedStyle(element);
    const isCut = style.overflowX !== "visible" && style.textOverflow !== "ellipsis";
    if (isCut && element.scrollWidth > element.clientWidth + SLACK) {
      faults.add(`${element.localName}.${element.className} is wider than its place`);
    }
    for (const text of element.childNodes) {
      if (text.nodeType !== Node.TEXT_NODE || !text.data.trim()) continue;
      const range = new Range();
      range.selectNode(text);
      // A line's box is taller than its letters.
      const lines = [...range.getClientRects()].map(
        ({ x, y, width, height }) => new DOMRect(x, y + height / 5, width, height * 0.6),
      );
      measure(text, element, lines);
    }
  }

  boxes.forEach((one, index) => {
    if (one.left < -SLACK || one.right > innerWidth + SLACK) {
      faults.add(`${name(one.node)} leaves the screen`);
    }
    for (const other of boxes.slice(index + 1)) {
      if (one.layer !== other.layer) continue;
      if (one.node.contains(other.node) || other.node.contains(one.node)) continue;
      const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
      const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
      if (across > SLACK && down > SLACK) faults.add(`${name(one.node)} overlaps ${name(other.node)}`);
    }
  });
  return [...faults];
}
