/** Lets an owner confirm a connection that an editor set up, so that it vouches for people. */
import { useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { useSession } from "../auth/session";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/dialogs";
import { defineMessages } from "../ui/messages";

type Connection = Schemas["Connection"];

const useMessages = defineMessages(
  {
    confirm: "Confirm",
    title: (name: string) => `Confirm ${name}`,
    forWidget:
      "If this secret signs a chat widget’s identities, an owner must confirm it before those people can use their own accounts.",
    effect:
      "People who come through it can then use their own accounts, and act as the members that they are linked to.",
    risk: "Whoever knows its secrets or runs its address can speak as any of them. Confirm it only if you trust the editor who set it up that far.",
    address: (address: string) => `Its address: ${address}`,
    endsWithChange:
      "If you change an address or a secret, people who come through this connection cannot act as members or use their own accounts until an owner confirms it.",
  },
  {
    confirm: "Confirmer",
    title: (name) => `Confirmer ${name}`,
    forWidget:
      "Si ce secret signe les identités d’un widget de discussion, un propriétaire doit le confirmer pour que ces personnes puissent utiliser leurs propres comptes.",
    effect:
      "Les personnes qui passent par cette connexion pourront utiliser leurs propres comptes, et agir au nom des membres auxquels elles sont liées.",
    risk: "Quiconque connaît ses secrets ou contrôle son adresse peut se faire passer pour l’une d’elles. Ne confirmez que si vous faites à ce point confiance à l’éditeur qui l’a configurée.",
    address: (address) => `Son adresse : ${address}`,
    endsWithChange:
      "Si vous changez une adresse ou un secret, les personnes qui passent par cette connexion ne pourront ni agir comme membres ni utiliser leurs propres comptes avant qu’un propriétaire la confirme.",
  },
);

export function Vouching({ connection }: { connection: Connection }) {
  const messages = useMessages();
  const { may } = useSession();
  // As it was when the dialog opened, so that an address which is set meanwhile is refused.
  const [seen, setSeen] = useState<Connection>();
  if (connection.vouches_for_people !== false) return null;
  const confirm = ({ name, address }: Connection) => {
    const params = { path: { name }, query: { seen_at: address ?? undefined } };
    return read(api.POST("/api/v1/connections/{name}/confirm", { params })).then(
      invalidator("connections"),
    );
  };
  return (
    <>
      {/* For a channel, the server's own warning says why. */}
      {!connection.warnings?.length && <small className="muted">{messages.forWidget}</small>}
      {may("owner") && (
        <div className="row">
          <Button onClick={() => setSeen(connection)}>{messages.confirm}</Button>
        </div>
      )}
      {seen && (
        <FormDialog
          title={messages.title(seen.name)}
          action={messages.confirm}
          onSubmit={() => confirm(seen)}
          onClose={() => setSeen(undefined)}
        >
          <p>{messages.effect}</p>
          <p className="callout warn">{messages.risk}</p>
          {seen.address && <p>{messages.address(seen.address)}</p>}
        </FormDialog>
      )}
    </>
  );
}

/** Tells an editor what their change would end. */
export function VouchingWarning({ connection }: { connection?: Connection }) {
  const messages = useMessages();
  const { may } = useSession();
  if (!connection?.vouches_for_people || may("owner")) return null;
  return <p className="callout warn">{messages.endsWithChange}</p>;
}
