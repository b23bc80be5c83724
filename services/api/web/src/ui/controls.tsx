import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { DropdownMenu } from "radix-ui";
import { type ComponentProps, cloneElement, type ReactElement, type ReactNode, useId } from "react";
import { toast } from "sonner";
import { useCommonMessages } from "./messages";

type ButtonProps = ComponentProps<"button"> & {
  look?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  busy?: boolean;
};

export function Button({ look, icon: Icon, busy, children, className, ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      {...rest}
      className={["button", look, className].filter(Boolean).join(" ")}
      disabled={busy || rest.disabled}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { label: string; icon: LucideIcon }) {
  return <Button look="quiet" className="square" aria-label={label} title={label} {...rest} />;
}

export function CopyButton({ text, onCopied }: { text: string; onCopied?: () => void }) {
  const messages = useCommonMessages();
  // Browsers give the clipboard only to pages on HTTPS or on this machine.
  if (!navigator.clipboard) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(() => {
      toast(messages.copied);
      onCopied?.();
    });
  return <IconButton label={messages.copy} icon={Copy} onClick={copy} />;
}

type Control = ReactElement<{ id?: string; "aria-describedby"?: string }>;

export function Field(props: { label: string; hint?: ReactNode; children: Control }) {
  const id = useId();
  const hint = props.hint ? `${id}-hint` : undefined;
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {cloneElement(props.children, { id, "aria-describedby": hint })}
      {hint && <small id={hint}>{props.hint}</small>}
    </div>
  );
}

export function Menu({ button, children }: { button: ReactElement; children: ReactNode }) {
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger asChild>{button}</DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="card menu" sideOffset={4} collisionPadding={8}>
          {children}
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}

type ItemProps = { icon?: LucideIcon; chosen?: boolean; onSelect: () => void; children: ReactNode };

export function MenuItem({ icon: Icon, chosen, onSelect, children }: ItemProps) {
  const choice = chosen === undefined ? {} : { role: "menuitemradio", "aria-checked": chosen };
  return (
    <DropdownMenu.Item onSelect={onSelect} {...choice}>
      {Icon && <Icon />}
      <span className="grow">{children}</span>
      {chosen && <Check />}
    </DropdownMenu.Item>
  );
}
