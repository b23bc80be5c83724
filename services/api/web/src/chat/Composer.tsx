import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { ApiRequest, Problem, send } from "../api/client";
import { randomId } from "../api/idempotency";
import { IconButton } from "../ui/controls";
import { ErrorMessage } from "../ui/states";
import type { Draft } from "./drafts";
import { useMessages } from "./messages";
import type { FileRef } from "./thread";

/**
 * A message to send. `key` stays the same until the message is taken, so that sending it again
 * makes one run.
 */
export type Message = { text: string; files: FileRef[]; key: string };

type Props = {
  /** Where files are posted. */
  uploads: string;
  draft?: Draft;
  onSend: (message: Message) => Promise<unknown>;
  /** Given while an answer is under way. */
  onStop?: () => Promise<unknown>;
};

export function Composer({ uploads, draft, onSend, onStop }: Props) {
  const messages = useMessages();
  const [text, setText] = useState(() => draft?.read() ?? "");
  useEffect(() => draft?.write(text), [draft, text]);
  const [files, setFiles] = useState<{ key: string; file: File; stored?: FileRef }[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const tried = useRef({ content: "", key: "" });

  const stop = useMutation({ mutationFn: async () => onStop?.() });
  const submit = useMutation({
    meta: { showsFailure: true },
    async mutationFn() {
      for (const each of files) each.stored ??= await upload(uploads, each.file);
      const stored = files.map((each) => each.stored as FileRef);
      const content = JSON.stringify([text, stored]);
      if (content !== tried.current.content) tried.current = { content, key: randomId() };
      await onSend({ text, files: stored, key: tried.current.key });
      tried.current = { content: "", key: "" };
      // What was typed meanwhile stays.
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFiles((now) => now.filter((each) => !files.includes(each)));
    },
  });
  const hasContent = text.trim() !== "" || files.length > 0;
  const go = () => {
    if (hasContent && !submit.isPending) submit.mutate();
    field.current?.focus();
  };
  const add = (chosen: FileList | null) =>
    setFiles([...files, ...Array.from(chosen ?? [], (file) => ({ key: randomId(), file }))]);
  const pressed = (event: KeyboardEvent) => {
    // A phone's keyboard has no Shift+Enter, so its Enter makes a line.
    const isPhone = matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isPhone) return;
    event.preventDefault();
    go();
  };
  const { error } = submit;
  const isLimited =
    error instanceof Problem && ["rate_limited", "backlog_full"].includes(error.code);

  return (
    <div className="composer stack">
      {error && <ErrorMessage error={isLimited ? new Error(messages.tooMany) : error} />}
      {files.length > 0 && (
        <div className="row wrap">
          {files.map((each) => (
            <span key={each.key} className="file-chip">
              <span className="clip">{each.file.name}</span>
              <IconButton
                label={messages.remove(each.file.name)}
                icon={X}
                onClick={() => setFiles(files.filter((other) => other !== each))}
              />
            </span>
          ))}
        </div>
      )}
      <div className="composer-box">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            add(event.target.files);
            event.target.value = "";
          }}
        />
        <IconButton
          label={messages.attach}
          icon={Paperclip}
          onClick={() => picker.current?.click()}
        />
        <textarea
          ref={field}
          rows={1}
          aria-label={messages.message}
          placeholder={messages.write}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={pressed}
          onPaste={({ clipboardData }) => {
            // A word processor copies a picture of the text along with it.
            if (!clipboardData.getData("text/plain")) add(clipboardData.files);
          }}
          onDrop={(event) => {
            if (event.dataTransfer.files.length) event.preventDefault();
            add(event.dataTransfer.files);
          }}
        />
        {onStop && (
          <IconButton
            label={messages.stop}
            icon={Square}
            look={undefined}
            busy={stop.isPending}
            onClick={() => stop.mutate()}
          />
        )}
        <IconButton
          label={messages.send}
          icon={ArrowUp}
          look="primary"
          disabled={!hasContent}
          busy={submit.isPending}
          onClick={go}
        />
      </div>
    </div>
  );
}

export async function upload(url: string, file: File): Promise<FileRef> {
  const body = new FormData();
  body.set("file", file);
  const response = await send(new ApiRequest(url, { method: "POST", body }));
  return response.json();
}
