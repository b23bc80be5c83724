/** Links to files and images of them. A widget has no cookie, so there they are fetched. */
import { useMutation } from "@tanstack/react-query";
import { type MouseEvent, type ReactNode, useEffect, useState } from "react";
import { ApiRequest, send } from "../api/client";
import { isEmbedded } from "../ui/embedded";

const DOWNLOAD_STARTS_MS = 60_000;

type Props = { url: string; name: string };

async function objectUrlOf(url: string): Promise<string> {
  const content = await (await send(new ApiRequest(url))).blob();
  // An object's URL has this origin, so a stranger's HTML must never be shown from it.
  return URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
}

export function FileLink(props: Props & { className?: string; children: ReactNode }) {
  const { url, name, ...rest } = props;
  const save = useMutation({
    async mutationFn() {
      const href = await objectUrlOf(url);
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_STARTS_MS);
    },
  });
  const fetchInstead = (event: MouseEvent) => {
    event.preventDefault();
    if (!save.isPending) save.mutate();
  };
  return <a href={url} download={name} onClick={isEmbedded ? fetchInstead : undefined} {...rest} />;
}

export function FileImage({ url, name }: Props) {
  const [fetched, setFetched] = useState<string>();
  useEffect(() => {
    if (!isEmbedded) return;
    // If it fails, the image's name stays, as a link that says why.
    const loading = objectUrlOf(url).catch(() => undefined);
    void loading.then(setFetched);
    return () => void loading.then((made) => made && URL.revokeObjectURL(made));
  }, [url]);
  return <img src={isEmbedded ? fetched : url} alt={name} />;
}
