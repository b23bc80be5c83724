/** The reader's own accounts, for connections that act as each person. */
import { useMutation, useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, read, type Schemas } from "../api/client";
import { invalidator } from "../api/queries";
import { Button, Field, IconButton } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { ErrorMessage } from "../ui/states";
import { chatPath } from "./location";
import { useMessages } from "./ownGrantMessages";

const POLL_MS = 3000;
const params = { path: chatPath };
const refresh = invalidator("ownGrants");

/** `owner` keeps what was read for one person from being shown to the next. */
function useOwnGrants(owner: string, refetchInterval: number | false) {
  return useQuery({
    queryKey: ["ownGrants", owner],
    queryFn: () => read(api.GET("/api/v1/chat/{org}/{name}/grants", { params })),
    refetchInterval,
  });
}

/** For a turn that waits for a connection: the reader's links or, if they have none, `children`. */
export function OwnConsent({ run, children }: { run: string; children: ReactNode }) {
  const { data, isPending } = useOwnGrants(run, POLL_MS);
  if (isPending) return null;
  if (!data?.asked?.length) return children;
  return data.asked.map((link) => <ConsentCard key={link.url} link={link} />);
}

function ConsentCard({ link }: { link: Schemas["OwnConsentLink"] }) {
  const messages = useMessages();
  const [code, setCode] = useState("");
  const confirm = useMutation({
    meta: { showsFailure: true },
    mutationFn: () => api.POST("/api/v1/chat/{org}/{name}/grants", { params, body: { code } }),
    onSuccess: refresh,
  });
  return (
    <form
      className="card stack"
      aria-label={messages.needed(link.connection)}
      onSubmit={(event) => {
        event.preventDefault();
        confirm.mutate();
      }}
    >
      <strong>{messages.needed(link.connection)}</strong>
      <p>
        {messages.why}{" "}
        <a href={link.url} target="_blank" rel="noreferrer">
          {messages.open}
        </a>
      </p>
      <Field label={messages.code} hint={messages.codeHint}>
        <input
          required
          autoComplete="off"
          maxLength={100}
          value={code}
          onChange={(event) => setCode(event.target.value)}
        />
      </Field>
      {confirm.error && <ErrorMessage error={confirm.error} />}
      <div className="row">
        <Button type="submit" look="primary" busy={confirm.isPending}>
          {messages.confirm}
        </Button>
      </div>
    </form>
  );
}

/** A button that lists the reader's accounts, to disconnect them. Absent while they have none. */
export function OwnAccounts({ person }: { person: string }) {
  const messages = useMessages();
  const [isOpen, setOpen] = useState(false);
  const connected = useOwnGrants(person, false).data?.connected ?? [];
  const end = useMutation({
    mutationFn: (connection: string) =>
      api.DELETE("/api/v1/chat/{org}/{name}/grants/{connection}", {
        params: { path: { ...chatPath, connection } },
      }),
    onSuccess: () => setOpen(connected.length > 1),
    onSettled: refresh,
  });
  if (!connected.length) return null;
  return (
    <>
      <IconButton label={messages.accounts} icon={Plug} onClick={() => setOpen(true)} />
      {isOpen && (
        <Dialog title={messages.accounts} onClose={() => setOpen(false)}>
          {connected.map((name) => (
            <div key={name} className="row">
              <span className="grow clip">{name}</span>
              <Button aria-label={messages.disconnectOf(name)} onClick={() => end.mutate(name)}>
                {messages.disconnect}
              </Button>
            </div>
          ))}
        </Dialog>
      )}
    </>
  );
}
