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
  Pause,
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
import { useMessages as usePauseMessages } from "../pauses/messages";
import { Button, IconButton, Menu, MenuItem } from "../ui/controls";
import { Dialog } from "../ui/dialogs";
import { Badge } from "../ui/states";
import { publish, useAutosave, useIsUnsaved } from "./autosave";
import { redo, replaceSource, undo, useDraft } from "./draft";
import { EndpointsDialog } from "./EndpointsDialog";
import { Findings } from "./Findings";
import { History } from "./History";
import { chooseFile, download, useSourceCheck } from "./importExport";
import { useMessages } from "./messages";
import { EditorPauseDialog } from "./PauseBanner";
import { UnappliedDialog } from "./UnappliedDialog";
import { useUnapplied } from "./unappliedText";
import { showYaml, useView } from "./viewState";
import { withName } from "./yamlDocument";

export function TopBar() {
  const messages = useMessages();
  const pauseMessages = usePauseMessages();
  const navigate = useNavigate();
  const checked = useSourceCheck();
  const { name, version, changed, paused } = useAutosave((each) => each.stored);
  const isDeleted = useAutosave((each) => each.theirs === null);
  const isLive = version !== null && !isDeleted;
  const readOnly = useDraft((each) => each.readOnly);
  const errors = useDraft((each) => each.errors.length);
  const warnings = useDraft((each) => each.warnings.length);
  const canUndo = useDraft((each) => each.past.length > 0);
  const canRedo = useDraft((each) => each.future.length > 0);
  const yaml = useView((each) => each.yaml);
  const [shown, show] = useState<"addresses" | "history" | "errors" | "unapplied" | "pause">();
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
    onSuccess: () => toast(messages.imported),
  });
  return (
    <header className="editor-bar row wrap">
      <div className="row grow">
        <Link to="/workflows" className="muted">
          {messages.workflows}
        </Link>
        <span className="muted" aria-hidden>
          /
        </span>
        <h1 className="clip">{name}</h1>
        {isDeleted ? (
          <Badge tone="bad">{messages.gone}</Badge>
        ) : (
          <Badge tone={version ? "good" : undefined}>
            {version ? messages.version(version) : messages.draft}
          </Badge>
        )}
        {isLive && changed && <Badge tone="warn">{messages.changed}</Badge>}
        {readOnly ? (
          <Badge>{messages.readOnly}</Badge>
        ) : (
          <SaveState onShow={() => show("unapplied")} />
        )}
      </div>
      <fieldset className="segments" aria-label={messages.view}>
        <button
          type="button"
          aria-pressed={!yaml}
          onClick={() => useView.setState({ yaml: false })}
        >
          {messages.canvas}
        </button>
        <button type="button" aria-pressed={yaml} onClick={showYaml}>
          YAML
        </button>
      </fieldset>
      {!readOnly && (
        <div>
          <IconButton
            label={messages.undo}
            icon={Undo2}
            disabled={!canUndo}
            onClick={undo}
            data-repeats
          />
          <IconButton
            label={messages.redo}
            icon={Redo2}
            disabled={!canRedo}
            onClick={redo}
            data-repeats
          />
        </div>
      )}
      <div>
        <IconButton label={messages.history} icon={Clock} onClick={() => show("history")} />
        {isLive && (
          <IconButton label={messages.addresses} icon={Link2} onClick={() => show("addresses")} />
        )}
        {isLive && !readOnly && !paused && (
          <IconButton label={pauseMessages.pause} icon={Pause} onClick={() => show("pause")} />
        )}
        <Menu button={<IconButton label={messages.more} icon={Ellipsis} />}>
          <MenuItem icon={Activity} onSelect={() => navigate(`/runs?workflow=${name}`)}>
            {messages.runs}
          </MenuItem>
          <MenuItem
            icon={ClipboardCheck}
            onSelect={() => navigate(`/evaluations?workflow=${name}`)}
          >
            {messages.evaluations}
          </MenuItem>
          <MenuItem icon={Download} onSelect={() => download(name, useDraft.getState().source)}>
            {messages.export}
          </MenuItem>
          {!readOnly && (
            <MenuItem icon={Upload} onSelect={() => chooseFile(importing.mutate)}>
              {messages.import}
            </MenuItem>
          )}
        </Menu>
      </div>
      {errors > 0 && (
        <Button look="danger" icon={CircleAlert} onClick={() => show("errors")}>
          {messages.errors(errors)}
        </Button>
      )}
      {!errors && warnings > 0 && (
        <Button icon={TriangleAlert} onClick={() => show("errors")}>
          {messages.warnings(warnings)}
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
          {messages.publish}
        </Button>
      )}
      {shown === "addresses" && <EndpointsDialog onClose={close} />}
      {shown === "history" && <History onClose={close} onPublish={publishing.mutate} />}
      {shown === "pause" && <EditorPauseDialog onClose={close} />}
      {shown === "unapplied" && <UnappliedDialog onClose={close} />}
      {shown === "errors" && (
        <Dialog
          title={readOnly || !errors ? messages.problems : messages.cannotPublish}
          onClose={close}
        >
          <Findings onGo={close} />
        </Dialog>
      )}
    </header>
  );
}

function SaveState({ onShow }: { onShow: () => void }) {
  const messages = useMessages();
  const unsaved = useIsUnsaved();
  const failed = useAutosave((each) => each.failure !== undefined);
  const isUnapplied = useUnapplied((each) => each.texts.length > 0);
  if (isUnapplied) {
    return (
      <span className="save-state row" role="status">
        <button type="button" onClick={onShow}>
          {messages.unapplied}
        </button>
      </span>
    );
  }
  return (
    <span className="save-state row muted" role="status">
      {!unsaved && !failed && <Check />}
      {failed ? messages.unsaved : unsaved ? messages.saving : messages.saved}
    </span>
  );
}
