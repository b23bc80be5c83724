import { defineWords } from "../ui/words";

export const useWords = defineWords(
  {
    signIn: "Sign in",
    email: "E-mail address",
    name: "Your name",
    password: "Password",
    newPassword: "New password",
    passwordHint: "At least 12 characters.",
    firstTime: "First time here? Open the one-time link that Sabar printed when it started.",
    setup: "Create the first administrator",
    join: (org: string) => `Join ${org}`,
    reset: "Choose a new password",
    hasAccount: "This address has an account. Give its password.",
    proceed: "Continue",
    noOrganisation: "You are in no organisation. Ask an owner for an invitation.",
  },
  {
    signIn: "Se connecter",
    email: "Adresse e-mail",
    name: "Votre nom",
    password: "Mot de passe",
    newPassword: "Nouveau mot de passe",
    passwordHint: "Au moins 12 caractères.",
    firstTime: "Première visite ? Ouvrez le lien à usage unique affiché au démarrage de Sabar.",
    setup: "Créer le premier administrateur",
    join: (org) => `Rejoindre ${org}`,
    reset: "Choisir un nouveau mot de passe",
    hasAccount: "Cette adresse a déjà un compte. Indiquez son mot de passe.",
    proceed: "Continuer",
    noOrganisation: "Vous n’êtes dans aucune organisation. Demandez une invitation.",
  },
);
