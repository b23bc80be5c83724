import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    overview: "Overview",
    workflows: "Workflows",
    runs: "Runs",
    approvals: "Approvals",
    alerts: "Alerts",
    store: "Stored values",
    tables: "Tables",
    evaluations: "Evaluations",
    connections: "Connections",
    settings: "Settings",
    sections: "Sections",
    skip: "Skip to the content",
    account: "Account",
    signOut: "Sign out",
    notFound: "There is no such page",
    crashed:
      "This page could not be opened. The connection may be lost, or Sabar was just updated.",
    home: "Go to the first page",
  },
  {
    overview: "Vue d’ensemble",
    workflows: "Workflows",
    runs: "Exécutions",
    approvals: "Approbations",
    alerts: "Alertes",
    store: "Valeurs stockées",
    tables: "Tables",
    evaluations: "Évaluations",
    connections: "Connexions",
    settings: "Paramètres",
    sections: "Rubriques",
    skip: "Aller au contenu",
    account: "Compte",
    signOut: "Se déconnecter",
    notFound: "Cette page n’existe pas",
    crashed:
      "Cette page n’a pas pu s’ouvrir. La connexion est peut-être coupée, ou Sabar vient d’être mis à jour.",
    home: "Aller à l’accueil",
  },
);
