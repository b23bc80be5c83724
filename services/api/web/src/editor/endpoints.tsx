/** The addresses at which the published version's triggers answer. */
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { api, read, type Schemas } from "../api/client";
import { useSession } from "../auth/session";
import { CopyButton } from "../ui/controls";
import { useAutosave } from "./autosave";
import { useMessages } from "./messages";

type Endpoint = Schemas["Endpoint"];

export function useEndpoints() {
  const { name, version, urls } = useAutosave((each) => each.stored);
  const params = { path: { name } };
  return useQuery({
    queryKey: ["endpoints", name, version, urls],
    queryFn: async () =>
      urls.length
        ? (await read(api.GET("/api/v1/workflows/{name}/endpoints", { params }))).items
        : [],
  });
}

/** A trigger's address, and what a caller needs there. */
export function EndpointAddress({ endpoint }: { endpoint: Endpoint }) {
  const messages = useMessages();
  // Null when triggers are served apart, at an address that this service was not told.
  const base = useAutosave((each) => each.stored.trigger_url);
  const url = (base === "" ? location.origin : (base ?? "")) + endpoint.path;
  return (
    <Address label={messages.endpoints[endpoint.kind]} url={url}>
      <Access {...endpoint} />{" "}
      {endpoint.kind === "form" && base !== null && (
        <a href={url} target="_blank" rel="noreferrer">
          {messages.openForm}
        </a>
      )}
    </Address>
  );
}

function Access({ node, kind, auth, connection }: Endpoint) {
  const messages = useMessages();
  const { may } = useSession();
  if (kind === "channel") return messages.forService(node);
  if (auth === "none") return messages.forAnyone;
  if (auth === "signature") return connection && messages.needsSignature(connection);
  return (
    <>
      {`${messages.needsKey} `}
      {may("owner") ? <Link to="/settings/keys">{messages.makeKey}</Link> : messages.askForKey}
    </>
  );
}

type AddressProps = { label: string; url: string; children?: ReactNode };

export function Address({ label, url, children }: AddressProps) {
  return (
    <div className="field">
      <h3>{label}</h3>
      <div className="row">
        <code className="value grow">{url}</code>
        <CopyButton text={url} />
      </div>
      {children && <small className="muted">{children}</small>}
    </div>
  );
}

/** Text of several lines, to copy and paste elsewhere. */
export function Snippet({ label, text }: { label: string; text: string }) {
  return (
    <div className="field">
      <div className="row">
        <h3 className="grow">{label}</h3>
        <CopyButton text={text} />
      </div>
      <textarea className="snippet" aria-label={label} readOnly rows={6} value={text} />
    </div>
  );
}
