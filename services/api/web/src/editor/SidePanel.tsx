import { Play, SlidersHorizontal } from "lucide-react";
import { Tabs } from "radix-ui";
import type { KeyboardEvent } from "react";
import { useDraft } from "./draft";
import { Findings } from "./Findings";
import { useMessages } from "./messages";
import { NodePanel } from "./settings/NodePanel";
import { TestPanel } from "./testPanel/TestPanel";
import { SETTINGS_ID, showNode, useView } from "./viewState";

const MOD = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export function SidePanel() {
  const messages = useMessages();
  const readOnly = useDraft((each) => each.readOnly);
  const tab = useView((each) => (readOnly ? "settings" : each.tab));
  const selected = useDraft((each) => each.selected);
  const id = selected.length === 1 ? selected[0] : undefined;
  const back = (event: KeyboardEvent) => {
    const isHere = event.currentTarget.contains(event.target as Node);
    if (event.key === "Escape" && id && isHere && !event.defaultPrevented) showNode(id);
  };
  return (
    <Tabs.Root
      asChild
      value={tab}
      onValueChange={(chosen) => useView.setState({ tab: chosen as typeof tab })}
    >
      <aside className="editor-side" aria-label={messages.panel}>
        <Tabs.List>
          <Tabs.Trigger value="settings" aria-controls={SETTINGS_ID}>
            <SlidersHorizontal />
            {messages.settings}
          </Tabs.Trigger>
          {!readOnly && (
            <Tabs.Trigger value="test">
              <Play />
              {messages.test}
            </Tabs.Trigger>
          )}
        </Tabs.List>
        <Tabs.Content value="settings" id={SETTINGS_ID} onKeyDown={back}>
          {id ? <NodePanel id={id} /> : <Summary count={selected.length} />}
        </Tabs.Content>
        {/* It stays mounted, so that a run goes on while a setting is changed. */}
        <Tabs.Content value="test" forceMount hidden={tab !== "test"}>
          {!readOnly && <TestPanel />}
        </Tabs.Content>
      </aside>
    </Tabs.Root>
  );
}

function Summary({ count }: { count: number }) {
  const messages = useMessages();
  const readOnly = useDraft((each) => each.readOnly);
  const keys = [
    [messages.keys.add, "/"],
    [messages.keys.walk, "Tab"],
    [messages.keys.enter, "↵"],
    [messages.keys.back, "Esc"],
    [messages.keys.move, "← ↑ → ↓"],
    [messages.keys.several, `⇧ ${messages.drag}`],
    [messages.keys.copy, `${MOD} C X V`],
    [messages.duplicate, `${MOD} D`],
    [messages.rename, "F2"],
    [messages.keys.undo, `${MOD} Z Y`],
  ];
  return (
    <div className="editor-summary stack">
      <p className="muted">{count > 1 ? messages.several(count) : messages.select}</p>
      <h2>{messages.problems}</h2>
      <Findings />
      {!readOnly && (
        <section className="shortcuts stack">
          <h2>{messages.shortcuts}</h2>
          <dl>
            {keys.map(([what, pressed]) => (
              <div key={what} className="row">
                <dt className="grow muted">{what}</dt>
                <dd>
                  <kbd>{pressed}</kbd>
                </dd>
              </div>
            ))}
          </dl>
        </section>
      )}
    </div>
  );
}
