import { useMutation } from "@tanstack/react-query";
import {
  Activity,
  Check,
  CircleAlert,
  ClipboardCheck,
  History as Clock,
  Download,
  Ellipsis,
  Link2,
  Redo2,
  Rocket,
  TriangleAlert,
  Undo2,
  Upload,
} from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { toast } from "sonner";
import { Problem } from "../api/client";
import { Button, IconButton, Menu, MenuItem } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Badge } from "../ui/states";
import { Addresses } from "./Addresses";
import { redo, replaceSource, undo, useDraft } from "./draft";
import { Findings } from "./Findings";
import { withName } from "./file";
import { History } from "./History";
import { publish, useSaving, useUnsaved } from "./saving";
import { chooseFile, download, useChecked } from "./transfer";
import { UnappliedDialog } from "./UnappliedDialog";
import { useUnapplied } from "./unapplied";
import { showYaml, useView } from "./view";
import { useWords } from "./words";

export function TopBar() {
  const words = useWords();
  const navigate = useNavigate();
  const checked = useChecked();
  const { name, version, changed } = useSaving((each) => each.stored);
  const isDeleted = useSaving((each) => each.theirs === null);
  const isLive = version !== null && !isDeleted;
  const readOnly = useDraft((each) => each.readOnly);
  const errors = useDraft((each) => each.errors.length);
  const warnings = useDraft((each) => each.warnings.length);
  const canUndo = useDraft((each) => each.past.length > 0);
  const canRedo = useDraft((each) => each.future.length > 0);
  const yaml = useView((each) => each.yaml);
  const [shown, show] = useState<"addresses" | "history" | "errors" | "unapplied">();
  const close = () => show(undefined);
  const publishing = useMutation({
    mutationFn: publish,
    meta: { showsFailure: true },
    onSuccess: () => show("addresses"),
    onError(error) {
      if (error instanceof Problem && error.code === "unapplied") show("unapplied");
      else if (error instanceof Problem && error.findings.length) show("errors");
      else toast.error(error.message);
    },
  });
  const importing = useMutation({
    mutationFn: async (file: File) => replaceSource(withName(checked(await file.text()), name)),
    onSuccess: () => toast(words.imported),
  });
  return (
    <header className="editor-bar row wrap">
      <div className="row grow">
        <Link to="/workflows" className="muted">
          {words.workflows}
        </Link>
        <span className="muted" aria-hidden>
          /
        </span>
        <h1 className="clip">{name}</h1>
        {isDeleted ? (
          <Badge tone="bad">{words.gone}</Badge>
        ) : (
          <Badge tone={version ? "good" : undefined}>
            {version ? words.version(version) : words.draft}
          </Badge>
        )}
        {isLive && changed && <Badge tone="warn">{words.changed}</Badge>}
        {readOnly ? (
          <Badge>{words.readOnly}</Badge>
        ) : (
          <SaveState onShow={() => show("unapplied")} />
        )}
      </div>
      <fieldset className="segments" aria-label={words.view}>
        <button
          type="button"
          aria-pressed={!yaml}
          onClick={() => useView.setState({ yaml: false })}
        >
          {words.canvas}
        </button>
        <button type="button" aria-pressed={yaml} onClick={showYaml}>
          YAML
        </button>
      </fieldset>
      {!readOnly && (
        <div>
          <IconButton
            label={words.undo}
            icon={Undo2}
            disabled={!canUndo}
            onClick={undo}
            data-repeats
          />
          <IconButton
            label={words.redo}
            icon={Redo2}
            disabled={!canRedo}
            onClick={redo}
            data-repeats
          />
        </div>
      )}
      <div>
        <IconButton label={words.history} icon={Clock} onClick={() => show("history")} />
        {isLive && (
          <IconButton label={words.addresses} icon={Link2} onClick={() => show("addresses")} />
        )}
        <Menu button={<IconButton label={words.more} icon={Ellipsis} />}>
          <MenuItem icon={Activity} onSelect={() => navigate(`/runs?workflow=${name}`)}>
            {words.runs}
          </MenuItem>
          <MenuItem
            icon={ClipboardCheck}
            onSelect={() => navigate(`/evaluations?workflow=${name}`)}
          >
            {words.evaluations}
          </MenuItem>
          <MenuItem icon={Download} onSelect={() => download(name, useDraft.getState().source)}>
            {words.export}
          </MenuItem>
          {!readOnly && (
            <MenuItem icon={Upload} onSelect={() => chooseFile(importing.mutate)}>
              {words.import}
            </MenuItem>
          )}
        </Menu>
      </div>
      {errors > 0 && (
        <Button look="danger" icon={CircleAlert} onClick={() => show("errors")}>
          {words.errors(errors)}
        </Button>
      )}
      {!errors && warnings > 0 && (
        <Button icon={TriangleAlert} onClick={() => show("errors")}>
          {words.warnings(warnings)}
        </Button>
      )}
      {!readOnly && (
        <Button
          look="primary"
          icon={Rocket}
          busy={publishing.isPending}
          disabled={isDeleted}
          onClick={() => publishing.mutate()}
        >
          {words.publish}
        </Button>
      )}
      {shown === "addresses" && <Addresses onClose={close} />}
      {shown === "history" && <History onClose={close} onPublish={publishing.mutate} />}
      {shown === "unapplied" && <UnappliedDialog onClose={close} />}
      {shown === "errors" && (
        <Dialog title={readOnly || !errors ? words.problems : words.cannotPublish} onClose={close}>
          <Findings onGo={close} />
        </Dialog>
      )}
    </header>
  );
}

function SaveState({ onShow }: { onShow: () => void }) {
  const words = useWords();
  const unsaved = useUnsaved();
  const failed = useSaving((each) => each.failure !== undefined);
  const isUnapplied = useUnapplied((each) => each.texts.length > 0);
  if (isUnapplied) {
    return (
      <span className="save-state row" role="status">
        <button type="button" onClick={onShow}>
          {words.unapplied}
        </button>
      </span>
    );
  }
  return (
    <span className="save-state row muted" role="status">
      {!unsaved && !failed && <Check />}
      {failed ? words.unsaved : unsaved ? words.saving : words.saved}
    </span>
  );
}
