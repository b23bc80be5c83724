import { Plus, X } from "lucide-react";
import { Link } from "react-router";
import { useConnectionKinds } from "../connections/kinds";
import { useCatalog } from "../editor/catalog";
import { useConnections } from "../editor/settings/pickerQueries";
import type { Schema } from "../editor/settings/schema";
import { Button, Field, IconButton } from "../ui/controls";
import { ErrorMessage } from "../ui/states";
import { useMessages } from "./messages";

export type Destination = { id: number; connection: string; to: string };

const MOST = 10;

/** The connections that can carry an alert, each with its way of doing so. */
function useCarriers() {
  const connections = useConnections();
  const sender = useCatalog().data?.send_message?.schema as Schema | undefined;
  const channels = sender?.properties?.connection?.["x-providers"] ?? [];
  const kinds = useConnectionKinds().data;
  const wayOf = (provider: string) => kinds?.find((each) => each.provider === provider)?.alertsBy;
  const fitting = connections.data?.filter(({ provider, base_url }) =>
    wayOf(provider) === "post" ? base_url : channels.includes(provider),
  );
  return {
    ways: new Map(fitting?.map(({ name, provider }) => [name, wayOf(provider) ?? "chat"])),
    isNone: Boolean(sender && kinds) && fitting?.length === 0,
    error: connections.error,
  };
}

type Props = { value: Destination[]; onChange: (value: Destination[]) => void };

export function DestinationFields({ value, onChange }: Props) {
  const messages = useMessages();
  const { ways, isNone, error } = useCarriers();
  const isWebhook = (name: string) => ways.get(name) === "post";
  const id = Math.max(0, ...value.map((each) => each.id)) + 1;
  return (
    <fieldset className="alert-group stack">
      <legend>{messages.destinations}</legend>
      {error && <ErrorMessage error={error} />}
      {value.map((each, at) => {
        const change = (fields: Partial<Destination>) =>
          onChange(value.with(at, { ...each, ...fields }));
        const way = ways.get(each.connection);
        // A connection that was deleted stays listed, or another would take its place.
        const names = new Set([...ways.keys(), each.connection].filter(Boolean));
        return (
          <div key={each.id} className="alert-destination">
            <div className="alert-fields">
              <Field label={messages.connection}>
                <select
                  required
                  value={each.connection}
                  onChange={({ target: { value: connection } }) =>
                    change({ connection, to: isWebhook(connection) ? "" : each.to })
                  }
                >
                  {!each.connection && <option value="">{messages.choose}</option>}
                  {[...names].map((name) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </Field>
              {(each.to || (way && !isWebhook(each.connection))) && (
                <Field
                  label={way === "mail" ? messages.addresses : messages.chats}
                  hint={messages.listHint}
                >
                  <input
                    required
                    value={each.to}
                    onChange={(event) => change({ to: event.target.value })}
                  />
                </Field>
              )}
            </div>
            <IconButton
              label={messages.removeDestination(at + 1)}
              icon={X}
              onClick={() => onChange(value.toSpliced(at, 1))}
            />
          </div>
        );
      })}
      <div className="row wrap">
        <Button
          icon={Plus}
          disabled={value.length >= MOST}
          onClick={() => onChange([...value, { id, connection: "", to: "" }])}
        >
          {messages.addDestination}
        </Button>
        {isNone ? (
          <Link to="/connections" target="_blank">
            {messages.noConnection}
          </Link>
        ) : (
          !value.length && <small className="muted">{messages.noDestination}</small>
        )}
      </div>
    </fieldset>
  );
}
