import { EventSourceParserStream } from "eventsource-parser/stream";
import { ApiRequest, Problem, type Schemas, send } from "./client";
import { parseJson } from "./json";

export type RunEvent = Schemas["RunEvent"] | Schemas["TextEvent"];

const RECONNECT_MS = 1000;

/** Streams a run's events from its start to its end, reconnecting when the connection is lost. */
export async function followRun<Event = RunEvent>(
  url: string,
  onEvent: (event: Event) => void,
  signal: AbortSignal,
): Promise<void> {
  let lastId = "";
  while (!signal.aborted) {
    let ended = false;
    try {
      const response = await send(
        new ApiRequest(url, { headers: { "Last-Event-ID": lastId }, signal }),
      );
      const reader = (response.body as ReadableStream)
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        lastId = next.value.id ?? lastId;
        // A run that was retried goes on after its first end.
        ended = next.value.event === "run.ended";
        onEvent(parseJson(next.value.data));
      }
      if (ended) return;
    } catch (error) {
      if (error instanceof Problem && error.status >= 400 && error.status < 500) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
