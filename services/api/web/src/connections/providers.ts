import type { Schemas } from "../api/client";

export type Provider = Schemas["Connection"]["provider"];
export type Extra = "auth_header" | "api" | "username" | "sender" | "host_key";

type About = {
  /** Shown in the empty field. */
  address: string;
  needsAddress?: boolean;
  serves?: "models";
  /** It calls no server. */
  untestable?: boolean;
  needsSecret?: boolean;
  needs?: Extra;
  extras?: Extra[];
};

const MODELS = { serves: "models" } as const;

export const PROVIDERS: Record<Provider, About> = {
  openai: { address: "https://api.openai.com/v1", ...MODELS },
  openai_compatible: {
    address: "https://llm.example.com/v1",
    needsAddress: true,
    extras: ["api"],
    ...MODELS,
  },
  anthropic: { address: "https://api.anthropic.com", ...MODELS },
  gemini: {
    address: "https://generativelanguage.googleapis.com",
    ...MODELS,
  },
  ollama: { address: "http://127.0.0.1:11434", ...MODELS },
  http: {
    address: "https://api.example.com",
    needsAddress: true,
    extras: ["username", "auth_header"],
  },
  mcp: {
    address: "https://example.com/mcp",
    needsAddress: true,
    extras: ["username", "auth_header"],
  },
  ssh: {
    address: "ssh://server.example.com:22",
    needsAddress: true,
    needs: "username",
    extras: ["username", "host_key"],
  },
  searxng: { address: "https://search.example.com", needsAddress: true, extras: ["username"] },
  signing: { address: "https://example.com/hook", untestable: true, needsSecret: true },
  smtp: {
    address: "smtp://mail.example.com:587",
    needsAddress: true,
    needs: "sender",
    extras: ["username", "sender"],
  },
};
