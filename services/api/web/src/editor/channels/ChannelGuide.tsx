/** A channel's set-up guide: its steps and address, a test, and registering the address. */
import "./channels.css";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { ArrowDown } from "lucide-react";
import { api, read, type Schemas } from "../../api/client";
import { useSession } from "../../auth/session";
import { TestResult } from "../../connections/TestResult";
import { PollStatus } from "../../schedules/Polls";
import { Button } from "../../ui/controls";
import { useFormats } from "../../ui/messages";
import { usePreferences } from "../../ui/preferences";
import { ErrorMessage } from "../../ui/states";
import { useAutosave } from "../autosave";
import { Address, Snippet } from "../endpoints";
import { useMessages } from "./messages";

type Setup = Schemas["ChannelSetup"];
type Props = { setup: Setup; refresh: () => void };

const REFRESH_MS = 3000;
const GUIDE = "channel-guide";

/** The guides of the saved draft's channels. */
export function useChannels(refetchInterval?: number) {
  const { name, revision, version } = useAutosave((each) => each.stored);
  const language = usePreferences((each) => each.language);
  const params = { path: { name } };
  return useQuery({
    queryKey: ["channels", name, revision, version, language],
    queryFn: async () =>
      (await read(api.GET("/api/v1/workflows/{name}/channels", { params }))).items,
    placeholderData: keepPreviousData,
    refetchInterval,
  });
}

/** Goes above the settings, which push the guide out of sight. */
export function ChannelSummary({ id }: { id: string }) {
  const messages = useMessages();
  const { time } = useFormats();
  const setup = useChannels().data?.find((each) => each.node === id);
  const at = setup?.last_message_at;
  const heard = at ? messages.lastMessage(time(at)) : messages.noMessage;
  const needsAttention = setup?.error || setup?.refused || setup?.poll?.error;
  const open = () => {
    const guide = document.getElementById(GUIDE);
    guide?.scrollIntoView();
    guide?.focus({ preventScroll: true });
  };
  return (
    <div className="row wrap">
      <Button icon={ArrowDown} onClick={open}>
        {messages.guide}
      </Button>
      {setup && <small className="muted">{needsAttention ? messages.problem : heard}</small>}
    </div>
  );
}

export function ChannelGuide({ id }: { id: string }) {
  const messages = useMessages();
  const { time } = useFormats();
  const { may } = useSession();
  const { data, error, refetch } = useChannels(REFRESH_MS);
  const setup = data?.find((each) => each.node === id);
  const failure = error && <ErrorMessage error={error} onRetry={() => refetch()} />;
  if (!setup) return failure;
  const { service, steps, url, snippet, warnings, published, poll, last_message_at } = setup;
  return (
    <section
      id={GUIDE}
      tabIndex={-1}
      className="group stack channel-guide"
      aria-label={messages.title(service)}
    >
      <h3>{messages.title(service)}</h3>
      {failure}
      {steps.length > 0 && (
        <ol>
          {steps.map((step) => (
            <li key={step}>{step}</li>
          ))}
        </ol>
      )}
      {url && <Address label={messages.address} url={url} />}
      {warnings.map((warning) => (
        <p key={warning} className="callout warn">
          {warning}
        </p>
      ))}
      {snippet && <Snippet label={messages.snippet} text={snippet} />}
      <div className="field">
        <p>{messages.published[published]}</p>
        <p>{last_message_at ? messages.lastMessage(time(last_message_at)) : messages.noMessage}</p>
      </div>
      {setup.refused && (
        <p className="callout warn">
          {messages.refused(time(setup.refused.at))} {setup.refused.failure.message}
        </p>
      )}
      {poll && <PollStatus node={id} status={poll} />}
      {may("editor") && (
        // A result says nothing about another connection or address.
        <div key={`${setup.connection} ${url}`} className="stack">
          <Test setup={setup} refresh={refetch} />
          {setup.can_register && <Register setup={setup} refresh={refetch} />}
        </div>
      )}
    </section>
  );
}

function Test({ setup: { connection, error }, refresh }: Props) {
  const messages = useMessages();
  const test = useMutation({
    mutationFn: (name: string) =>
      read(
        api.POST("/api/v1/connections/{name}/test", {
          params: { path: { name }, query: { details: true } },
        }),
      ),
    onSettled: refresh,
    meta: { showsFailure: true },
  });
  return (
    <div className="field">
      <Button
        busy={test.isPending}
        disabled={!connection}
        onClick={() => connection && test.mutate(connection)}
      >
        {messages.test}
      </Button>
      {!connection && <small className="muted">{messages.noConnection}</small>}
      {test.error && <ErrorMessage error={test.error} />}
      {error && <ErrorMessage error={Error(error.message)} />}
      {test.data && !error && <TestResult name={test.variables} result={test.data} />}
    </div>
  );
}

function Register({ setup: { node, service, poll, published }, refresh }: Props) {
  const messages = useMessages();
  const name = useAutosave((each) => each.stored.name);
  const register = useMutation({
    mutationFn: async () => {
      const request = { params: { path: { name } }, body: { node } };
      const done = await read(api.POST("/api/v1/workflows/{name}/channels/register", request));
      const unchecked = done.unchecked.length ? done.unchecked : null;
      return { ok: true as const, checked: done.checked, unchecked };
    },
    onSettled: refresh,
    meta: { showsFailure: true },
  });
  const hint = poll ? messages.unregisterHint : messages.registerHint;
  return (
    <div className="field">
      <Button
        busy={register.isPending}
        disabled={published !== "yes"}
        onClick={() => register.mutate()}
      >
        {poll ? messages.unregister : messages.register}
      </Button>
      <small className="muted">{published === "yes" ? hint : messages.publishFirst}</small>
      {register.error && <ErrorMessage error={register.error} />}
      {register.data && <TestResult name={service} result={register.data} />}
    </div>
  );
}
