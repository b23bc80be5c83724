import { QueryResult } from "../../ui/states";
import { idsOf, type WorkflowNode } from "../workflow";
import { useForm } from "./formContext";
import { useMessages } from "./messages";
import { useRemoteTools } from "./pickerQueries";
import { SettingFrame } from "./SettingFrame";

/** Chooses which of a remote server's tools the agent gets. */
export function RemoteTools({ node }: { node: WorkflowNode }) {
  const messages = useMessages();
  const { set } = useForm();
  const query = useRemoteTools(node.connection);
  if (!node.connection) return null;
  const [include, exclude] = [idsOf(node.include), idsOf(node.exclude)];
  const isOn = (name: string) =>
    (!include.length || include.includes(name)) && !exclude.includes(name);
  const toggle = (name: string) => {
    const key = include.length ? "include" : "exclude";
    const list = include.length ? include : exclude;
    const next = list.includes(name) ? list.filter((each) => each !== name) : [...list, name];
    set([key], next.length ? next : undefined);
  };
  // An empty `include` would mean all of them.
  const isLast = (name: string) => include.length === 1 && include[0] === name;
  const offerNew = (offers: boolean, names: string[]) => {
    const listed = names.filter((name) => isOn(name) !== offers);
    const lists = { include: undefined, exclude: undefined };
    const key = offers ? "exclude" : "include";
    set([], { ...node, ...lists, [key]: listed.length ? listed : undefined });
  };
  return (
    <SettingFrame label={messages.offered}>
      {() => (
        <QueryResult query={query}>
          {(tools) => {
            const names = tools.map((tool) => tool.name);
            return (
              <>
                <fieldset className="remote-tools" aria-label={messages.offered}>
                  {tools.map(({ name, description }) => (
                    <label key={name}>
                      <input
                        type="checkbox"
                        checked={isOn(name)}
                        disabled={isLast(name)}
                        onChange={() => toggle(name)}
                      />
                      <code>{name}</code>
                      <small className="brief">{description}</small>
                    </label>
                  ))}
                  {!tools.length && <small>{messages.noTools}</small>}
                </fieldset>
                <label className="row">
                  <input
                    type="checkbox"
                    checked={!include.length}
                    disabled={!include.length && !names.some(isOn)}
                    onChange={(event) => offerNew(event.target.checked, names)}
                  />
                  {messages.offerNew}
                </label>
              </>
            );
          }}
        </QueryResult>
      )}
    </SettingFrame>
  );
}
