import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    title: (name: string) => `Schedules of ${name}`,
    next: (node: string) => `Next run of ${node}`,
    lastSuccess: (time: string) => `Last successful run: ${time}`,
    queued: (count: number) => `${count} queued`,
    waiting: (count: number, time: string) =>
      `Waiting for the current run to end: ${count}, since ${time}`,
    skippedAgo: (ago: string) => `Skipped ${ago}`,
    skippedOne: (time: string, why: string) => `Skipped ${time}: ${why}.`,
    skippedMany: (first: string, last: string, why: string) =>
      `Skipped from ${first} to ${last}: ${why}.`,
    overlap: "the run before had not ended",
    queue_full: "too many times were queued",
    missed: "Sabar was late",
    republished: "the schedule was changed",
    openRun: "Open that run",
  },
  {
    title: (name) => `Planifications de ${name}`,
    next: (node) => `Prochaine exécution de ${node}`,
    lastSuccess: (time) => `Dernière exécution réussie : ${time}`,
    queued: (count) => `${count} en attente`,
    waiting: (count, time) =>
      `En attente de la fin de l’exécution en cours : ${count}, depuis le ${time}`,
    skippedAgo: (ago) => `Ignorée ${ago}`,
    skippedOne: (time, why) => `Ignorée le ${time} : ${why}.`,
    skippedMany: (first, last, why) => `Ignorées du ${first} au ${last} : ${why}.`,
    overlap: "l’exécution précédente n’était pas terminée",
    queue_full: "trop d’exécutions attendaient",
    missed: "Sabar était en retard",
    republished: "la planification a été modifiée",
    openRun: "Ouvrir cette exécution",
  },
);
