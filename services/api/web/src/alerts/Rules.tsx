import { useMutation } from "@tanstack/react-query";
import { Pencil, Send } from "lucide-react";
import { toast } from "sonner";
import { api, read } from "../api/client";
import { useSession } from "../auth/session";
import { IconButton } from "../ui/controls";
import { DeleteButton } from "../ui/DeleteButton";
import { type Column, Table } from "../ui/Table";
import { useMessages } from "./messages";
import { type RuleView, refreshAlerts, saveRule, targetName } from "./queries";
import { CONDITIONS } from "./ruleForm";

const remove = (name: string) =>
  api.DELETE("/api/v1/alerts/{name}", { params: { path: { name } } }).then(refreshAlerts);

function targetsOf({ rule }: RuleView): string[] {
  return (rule.notify ?? []).flatMap(({ connection, to }) =>
    to?.length ? to.map((each) => targetName({ connection, to: each })) : connection,
  );
}

export function Rules({ rules, onEdit }: { rules: RuleView[]; onEdit: (rule: RuleView) => void }) {
  const messages = useMessages();
  const edits = useSession().may("editor");
  const columns: Column<RuleView>[] = [
    { title: messages.name, cell: ({ name }) => <b>{name}</b> },
    { title: messages.workflow, cell: ({ rule }) => rule.workflow ?? messages.allWorkflows },
    {
      title: messages.watches,
      cell: ({ rule }) =>
        CONDITIONS.flatMap((name) => (rule[name] ? messages.conditions[name] : [])).join(", "),
    },
    { title: messages.tells, cell: (view) => targetsOf(view).join(", ") || messages.onlyHere },
    { title: messages.enabled, cell: (view) => <Enabled view={view} edits={edits} /> },
    {
      title: "",
      cell: (view) =>
        edits && (
          <span className="alert-actions">
            <TestButton view={view} />
            <IconButton
              label={messages.edit(view.name)}
              icon={Pencil}
              onClick={() => onEdit(view)}
            />
            <DeleteButton
              name={view.name}
              warning={messages.removal}
              onRemove={() => remove(view.name)}
            />
          </span>
        ),
    },
  ];
  return (
    <>
      {rules.map(({ name, rule, undelivered, warnings }) => [
        (rule.enabled ? undelivered : []).map((each) => (
          <p key={`${name} ${targetName(each)}`} className="callout bad">
            <b>{messages.undelivered(name, targetName(each))}</b> {each.error}
          </p>
        )),
        warnings.map((warning) => (
          <p key={`${name} ${warning}`} className="callout warn">
            <b>{name}</b> · {warning}
          </p>
        )),
      ])}
      <Table label={messages.rules} rows={rules} id={({ name }) => name} columns={columns} />
    </>
  );
}

function Enabled({ view, edits }: { view: RuleView; edits: boolean }) {
  const messages = useMessages();
  const { name, revision, rule } = view;
  const turn = useMutation({
    mutationFn: (enabled: boolean) => saveRule(name, revision, { ...rule, enabled }),
  });
  return (
    <input
      type="checkbox"
      aria-label={messages.enable(name)}
      disabled={!edits}
      checked={turn.isPending ? turn.variables : Boolean(rule.enabled)}
      onChange={(event) => turn.isPending || turn.mutate(event.target.checked)}
    />
  );
}

function TestButton({ view }: { view: RuleView }) {
  const messages = useMessages();
  const path = { name: view.name };
  const test = useMutation({
    mutationFn: () => read(api.POST("/api/v1/alerts/{name}/test", { params: { path } })),
    async onSuccess({ notices }) {
      await refreshAlerts();
      const failed = notices.find((each) => each.status === "failed");
      if (failed) toast.error(messages.testFailed, { description: failed.error });
      else if (notices.some((each) => each.status === "pending")) toast(messages.testPending);
      else toast(messages.testSent);
    },
  });
  return (
    <IconButton
      label={messages.test(view.name)}
      icon={Send}
      busy={test.isPending}
      disabled={!targetsOf(view).length}
      onClick={() => test.mutate()}
    />
  );
}
