import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    title: (name: string) => `Schedules of ${name}`,
    next: (node: string) => `Next run of ${node}`,
    lastSuccess: (time: string) => `Last successful run: ${time}`,
    queued: (count: number) => `${count} queued`,
    waiting: (count: number, time: string) =>
      `Waiting for the current run to end, or for a resume: ${count}, since ${time}`,
    skippedAgo: (ago: string) => `Skipped ${ago}`,
    skippedOne: (time: string, why: string) => `Skipped ${time}: ${why}.`,
    skippedMany: (first: string, last: string, why: string) =>
      `Skipped from ${first} to ${last}: ${why}.`,
    overlap: "the run before had not ended",
    queue_full: "too many times were queued",
    missed: "Sabar was late",
    republished: "the schedule was changed",
    paused: "the workflow was paused",
    openRun: "Open that run",
    polls: (name: string) => `Polls of ${name}`,
    poll: (node: string) => `Polling of ${node}`,
    lastPoll: (time: string) => `Last poll: ${time}`,
    nextPoll: (time: string) => `Next poll: ${time}`,
    notPolled: "Not polled yet",
    polledAgo: (ago: string) => `Polled ${ago}`,
    pollFails: "Polling fails",
    failures: (count: number) => `${count} polls in a row have failed.`,
    since: (time: string) => `Items that came after ${time} start runs.`,
    restarted: (time: string) =>
      `The source has changed. The items that were there on ${time} started no run.`,
    restartedAgo: (ago: string) => `Source changed ${ago}`,
    moved: (time: string) =>
      `The connection has had a new address since ${time}, and polling kept its place. If that server holds other items, give this node a new connection.`,
    itemSkippedAgo: (ago: string) => `Item skipped ${ago}`,
    skippedItem: (id: string, time: string, why: string) =>
      `Item ${id} started no run (${time}): ${why}`,
  },
  {
    title: (name) => `Planifications de ${name}`,
    next: (node) => `Prochaine exécution de ${node}`,
    lastSuccess: (time) => `Dernière exécution réussie : ${time}`,
    queued: (count) => `${count} en attente`,
    waiting: (count, time) =>
      `En attente de la fin de l’exécution en cours, ou d’une reprise : ${count}, depuis le ${time}`,
    skippedAgo: (ago) => `Ignorée ${ago}`,
    skippedOne: (time, why) => `Ignorée le ${time} : ${why}.`,
    skippedMany: (first, last, why) => `Ignorées du ${first} au ${last} : ${why}.`,
    overlap: "l’exécution précédente n’était pas terminée",
    queue_full: "trop d’exécutions attendaient",
    missed: "Sabar était en retard",
    republished: "la planification a été modifiée",
    paused: "le workflow était en pause",
    openRun: "Ouvrir cette exécution",
    polls: (name) => `Relèves de ${name}`,
    poll: (node) => `Relève de ${node}`,
    lastPoll: (time) => `Dernière relève : ${time}`,
    nextPoll: (time) => `Prochaine relève : ${time}`,
    notPolled: "Pas encore de relève",
    polledAgo: (ago) => `Relève ${ago}`,
    pollFails: "Relève en échec",
    failures: (count) => `${count} relèves de suite ont échoué.`,
    since: (time) => `Les éléments arrivés après le ${time} lancent une exécution.`,
    restarted: (time) =>
      `La source a changé. Les éléments qui s’y trouvaient le ${time} n’ont lancé aucune exécution.`,
    restartedAgo: (ago) => `Source changée ${ago}`,
    moved: (time) =>
      `La connexion a une nouvelle adresse depuis le ${time}, et la relève a gardé sa position. Si ce serveur contient d’autres éléments, donnez une nouvelle connexion à ce nœud.`,
    itemSkippedAgo: (ago) => `Élément ignoré ${ago}`,
    skippedItem: (id, time, why) => `L’élément ${id} n’a lancé aucune exécution (${time}) : ${why}`,
  },
);
