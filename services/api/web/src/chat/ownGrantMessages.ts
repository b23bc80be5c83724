import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    needed: (name: string) => `Connect your account on “${name}”`,
    why: "To go on, the agent needs to use your own account. Only you see this link.",
    open: "Allow or decline",
    code: "Code",
    codeHint: "It is shown once you have signed in. Never enter one that someone gave you.",
    confirm: "Confirm",
    accounts: "Your connected accounts",
    disconnect: "Disconnect",
    disconnectOf: (name: string) => `Disconnect ${name}`,
  },
  {
    needed: (name) => `Connectez votre compte sur « ${name} »`,
    why: "Pour continuer, l’agent doit utiliser votre propre compte. Personne d’autre ne voit ce lien.",
    open: "Autoriser ou refuser",
    code: "Code",
    codeHint:
      "Il s’affiche après votre identification. N’en saisissez jamais un que l’on vous a donné.",
    confirm: "Confirmer",
    accounts: "Vos comptes connectés",
    disconnect: "Déconnecter",
    disconnectOf: (name) => `Déconnecter ${name}`,
  },
);
