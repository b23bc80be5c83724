import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    pause: "Pause",
    resume: "Resume",
    paused: "Paused",
    pausedWith: (runs: string) => `Paused · ${runs} waiting`,
    pauseTitle: (name: string) => `Pause ${name}?`,
    pauseHint:
      "It will go on accepting events, but start nothing and send no further write. Its child runs pause too, and timeouts stand still. A write that has begun finishes.",
    reason: "Reason (optional)",
    reasonHint: "Shown to the members who find it paused, and kept in the audit log.",
    pausedBy: (who: string, time: string) => `Paused by ${who} on ${time}.`,
    waiting: (queued: string, begun: string) => `Runs that wait: ${queued} queued, ${begun} begun.`,
    showRuns: "Show the runs",
    draftsRun: "Tests of the draft still run, with their writes.",
    stillPaused: "The workflow is still paused. Resume it to let this version run.",
    resumeTitle: (name: string) => `Resume ${name}?`,
    resumeHint:
      "Its runs go on in order of arrival. Those that have begun keep their own version, so cancel first any that must not go on.",
    unpublished: "The draft has changes that are not published. No run will use them.",
    startOn: "Start the queued runs on",
    latest: (version: number) => `The published version (${version})`,
    accepted: "The version that accepted each",
    resumed: (name: string) => `${name} is resumed`,
    runWaits: {
      workflow: "This run waits, as its workflow is paused. Its timeouts stand still.",
      parent:
        "This run waits, as the workflow of a run above it is paused. Its timeouts stand still.",
      child: "This run waits for a child run whose workflow is paused. Its timeouts stand still.",
    },
    openWorkflow: "Open the workflow",
  },
  {
    pause: "Mettre en pause",
    resume: "Reprendre",
    paused: "En pause",
    pausedWith: (runs) => `En pause · ${runs} en attente`,
    pauseTitle: (name) => `Mettre ${name} en pause ?`,
    pauseHint:
      "Il acceptera toujours les événements, mais ne démarrera rien et n’enverra plus aucune écriture. Ses exécutions enfants s’arrêtent aussi, et les délais sont suspendus. Une écriture commencée se termine.",
    reason: "Motif (facultatif)",
    reasonHint:
      "Affiché aux membres qui le trouvent en pause, et conservé dans le journal d’audit.",
    pausedBy: (who, time) => `Mis en pause par ${who} le ${time}.`,
    waiting: (queued, begun) => `Exécutions en attente : ${queued} en file, ${begun} en cours.`,
    showRuns: "Voir les exécutions",
    draftsRun: "Les tests du brouillon s’exécutent toujours, avec leurs écritures.",
    stillPaused: "Le workflow est toujours en pause. Reprenez-le pour que cette version s’exécute.",
    resumeTitle: (name) => `Reprendre ${name} ?`,
    resumeHint:
      "Ses exécutions reprennent dans l’ordre d’arrivée. Celles qui ont commencé gardent leur version : annulez d’abord celles qui ne doivent pas continuer.",
    unpublished:
      "Le brouillon contient des modifications non publiées. Aucune exécution ne les utilisera.",
    startOn: "Démarrer les exécutions en file sur",
    latest: (version) => `La version publiée (${version})`,
    accepted: "La version qui a accepté chacune",
    resumed: (name) => `${name} a repris`,
    runWaits: {
      workflow: "Cette exécution attend, car son workflow est en pause. Ses délais sont suspendus.",
      parent:
        "Cette exécution attend, car le workflow d’une exécution parente est en pause. Ses délais sont suspendus.",
      child:
        "Cette exécution attend une exécution enfant dont le workflow est en pause. Ses délais sont suspendus.",
    },
    openWorkflow: "Ouvrir le workflow",
  },
);
