import { defineMessages } from "../../ui/messages";

export const useMessages = defineMessages(
  {
    jobs: "Bulk jobs",
    jobsHint: "Retries and cancellations of many runs, from the last 30 days.",
    noJob: "No bulk job yet",
    noJobHint: "Filter the list of runs, then retry or cancel all that match.",
    open: { retry: "Retry all…", cancel: "Cancel all…" },
    titles: { retry: "Retry the failed runs", cancel: "Cancel the unfinished runs" },
    start: {
      retry: "Retry them",
      cancel: "Cancel the runs",
    },
    actions: { retry: "Retry", cancel: "Cancellation" },
    retryLatest: "Retry on the published version",
    onVersion: (version: number) => `Retry on version ${version}`,
    latest: "Go on with the published version",
    latestHint:
      "A new run replaces each one, and goes on from its failed step. Finished steps and calls are not made again.",
    ownVersionHint: "Each run goes on from its failed step, on the version that it began with.",
    cancelHint: "A write that has already begun is left to finish. This cannot be undone.",
    noFilter: "No filter is set, so this applies to every workflow.",
    everyRun: "Every run",
    matches: (count: number, text: string) =>
      count === 0 ? "No run matches." : count === 1 ? "1 run matches." : `${text} runs match.`,
    noneSkipped: "None would be skipped.",
    wouldSkip: (count: string) => `${count} would be skipped:`,
    sample: (count: string) => `Only the newest ${count} were checked, as a sample.`,
    goesOnWith: (workflow: string, version: number) =>
      `“${workflow}” goes on with version ${version}.`,
    isPaused: (workflow: string) =>
      `“${workflow}” is paused, so the job waits until it is resumed.`,
    example: "See one",
    statuses: {
      running: "Running",
      stopping: "Stopping",
      finished: "Finished",
      stopped: "Stopped",
    },
    waits: {
      paused: "The job is waiting for a paused workflow to be resumed.",
      busy: "The job is waiting for a workflow to get through the runs that it already has.",
    },
    action: "Action",
    filter: "Filter",
    words: "Words",
    progress: "Progress",
    matched: "Matched",
    done: { retry: "Retried", cancel: "Cancelled" },
    skipped: "Skipped",
    untouched: "Left untouched",
    stop: "Stop the job",
    outcomes: "The retried runs now",
    skippedRuns: "Skipped runs",
    reason: "Reason",
    related: "Related run",
    replacedBy: "Another run has replaced this one, and goes on from where it failed.",
    replacement: "See the replacement",
    replaces: "This run replaces a failed one, whose finished steps and calls it keeps.",
    original: "See the failed run",
    canGoOn: (version: number) =>
      `It can go on with version ${version} instead, as a new run that replaces it. Finished steps and calls are not made again.`,
  },
  {
    jobs: "Actions groupées",
    jobsHint: "Reprises et annulations de plusieurs exécutions, sur les 30 derniers jours.",
    noJob: "Aucune action groupée",
    noJobHint:
      "Filtrez la liste des exécutions, puis reprenez ou annulez toutes celles qui correspondent.",
    open: { retry: "Tout reprendre…", cancel: "Tout annuler…" },
    titles: {
      retry: "Reprendre les exécutions en échec",
      cancel: "Annuler les exécutions non terminées",
    },
    start: { retry: "Les reprendre", cancel: "Annuler les exécutions" },
    actions: { retry: "Reprise", cancel: "Annulation" },
    retryLatest: "Reprise sur la version publiée",
    onVersion: (version) => `Reprendre sur la version ${version}`,
    latest: "Continuer avec la version publiée",
    latestHint:
      "Une nouvelle exécution remplace chacune, et reprend à son étape en échec. Les étapes et appels terminés ne sont pas refaits.",
    ownVersionHint: "Chaque exécution reprend à son étape en échec, sur sa version d’origine.",
    cancelHint: "Une écriture déjà commencée va à son terme. Cette action est irréversible.",
    noFilter: "Aucun filtre n’est défini : tous les workflows sont concernés.",
    everyRun: "Toutes les exécutions",
    matches: (count, text) =>
      count === 0
        ? "Aucune exécution ne correspond."
        : count === 1
          ? "1 exécution correspond."
          : `${text} exécutions correspondent.`,
    noneSkipped: "Aucune ne serait écartée.",
    wouldSkip: (count) => `Seraient écartées : ${count}`,
    sample: (count) =>
      `Seules les ${count} plus récentes ont été vérifiées, à titre d’échantillon.`,
    goesOnWith: (workflow, version) => `« ${workflow} » continue avec la version ${version}.`,
    isPaused: (workflow) => `« ${workflow} » est en pause : l’action attendra qu’il soit relancé.`,
    example: "En voir une",
    statuses: {
      running: "En cours",
      stopping: "Arrêt en cours",
      finished: "Terminée",
      stopped: "Arrêtée",
    },
    waits: {
      paused: "L’action attend qu’un workflow en pause soit relancé.",
      busy: "L’action attend qu’un workflow ait traité les exécutions qu’il a déjà.",
    },
    action: "Action",
    filter: "Filtre",
    words: "Mots",
    progress: "Avancement",
    matched: "Concernées",
    done: { retry: "Reprises", cancel: "Annulées" },
    skipped: "Écartées",
    untouched: "Non traitées",
    stop: "Arrêter l’action",
    outcomes: "État des exécutions reprises",
    skippedRuns: "Exécutions écartées",
    reason: "Raison",
    related: "Exécution liée",
    replacedBy: "Une autre exécution a remplacé celle-ci, et reprend là où elle a échoué.",
    replacement: "Voir la remplaçante",
    replaces:
      "Cette exécution en remplace une en échec, dont elle garde les étapes et appels terminés.",
    original: "Voir l’exécution en échec",
    canGoOn: (version) =>
      `Elle peut aussi continuer avec la version ${version}, dans une nouvelle exécution qui la remplace. Les étapes et appels terminés ne sont pas refaits.`,
  },
);
