import { defineMessages } from "../ui/messages";

export const useMessages = defineMessages(
  {
    states: {
      down: "Down",
      rate_limited: "Rate limited",
      recovering: "Recovering",
      degraded: "Failing for some nodes",
    },
    since: (time: string) => `Since ${time}`,
    began: (time: string) => `The trouble began ${time}`,
    waiting: (count: number, shown: string) => (count === 1 ? "1 run waits" : `${shown} runs wait`),
    lastError: "Last error:",
    meanwhile: {
      down: "Sabar holds its calls back, and keeps trying it. A successful test or an edit tries it at once.",
      rate_limited: "Sabar sends its calls at the rate that the service accepts.",
      recovering: "It answers again. The runs that waited go on gradually, the oldest first.",
      degraded: "Other calls succeed, so only the calls of the nodes that fail are held back.",
    },
  },
  {
    states: {
      down: "En panne",
      rate_limited: "Débit limité",
      recovering: "En cours de reprise",
      degraded: "En échec pour certains nœuds",
    },
    since: (time) => `Depuis le ${time}`,
    began: (time) => `L’incident a commencé le ${time}`,
    waiting: (count, shown) =>
      count === 1 ? "1 exécution attend" : `${shown} exécutions attendent`,
    lastError: "Dernière erreur :",
    meanwhile: {
      down: "Sabar retient ses appels et continue de l’essayer. Un test réussi ou une modification déclenche un essai aussitôt.",
      rate_limited: "Sabar envoie ses appels au débit que le service accepte.",
      recovering:
        "Elle répond à nouveau. Les exécutions en attente reprennent peu à peu, les plus anciennes d’abord.",
      degraded: "D’autres appels réussissent : seuls ceux des nœuds en échec sont retenus.",
    },
  },
);
