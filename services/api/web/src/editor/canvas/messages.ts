import { defineMessages } from "../../ui/messages";
import type { LinkError } from "../links";

type Names = Record<string, string>;
type Ends = { from: string; to: string; input: string; most: number };

export const useMessages = defineMessages(
  {
    canvas: "Canvas",
    zoomIn: "Zoom in",
    zoomOut: "Zoom out",
    fit: "Fit to the screen",
    inputs: {
      model: "Model",
      memory: "Memory",
      tools: "Tools",
      output: "Output",
      guard: "Guard",
    } as Names,
    statuses: {
      running: "Running",
      waiting: "Waiting",
      succeeded: "Succeeded",
      failed: "Failed",
      skipped: "Skipped",
      cancelled: "Cancelled",
    },
    linkFrom: (id: string, port: string) => `Link from ${id}${port && `: ${port}`}`,
    link: (from: string, to: string) => `Link from ${from} to ${to}`,
    unlink: "Remove the link",
    nodeKeys: "Enter selects the node, then opens its settings. Arrows move it. Delete removes it.",
    linkKeys: "Enter selects the link. Delete removes it.",
    moved: (x: number, y: number) => `Moved to ${x}, ${y}`,
    refusals: {
      itself: () => "A node cannot be linked to itself.",
      twice: () => "This link already exists.",
      trigger: ({ to }) => `“${to}” is a trigger: nothing leads to it.`,
      resource: ({ to }) =>
        `“${to}” is a resource, not a step. Link it to a diamond under an agent.`,
      cycle: ({ from, to }) => `“${to}” already leads to “${from}”. Only a While may repeat nodes.`,
      kind: ({ to, input }) => `“${to}” is the wrong kind of block for the ${input} input.`,
      full: ({ input, most }) => `The ${input} input takes only ${most}. Remove a link first.`,
    } as Record<LinkError, (ends: Ends) => string>,
    sameSide: "A link joins an output to an input, or a diamond to a resource.",
  },
  {
    canvas: "Canevas",
    zoomIn: "Agrandir",
    zoomOut: "Réduire",
    fit: "Ajuster à l’écran",
    inputs: {
      model: "Modèle",
      memory: "Mémoire",
      tools: "Outils",
      output: "Sortie",
      guard: "Garde",
    },
    statuses: {
      running: "En cours",
      waiting: "En attente",
      succeeded: "Réussi",
      failed: "Échec",
      skipped: "Ignoré",
      cancelled: "Annulé",
    },
    linkFrom: (id, port) => `Relier depuis ${id}${port && ` : ${port}`}`,
    link: (from, to) => `Liaison de ${from} à ${to}`,
    unlink: "Retirer la liaison",
    nodeKeys:
      "Entrée sélectionne le nœud, puis ouvre ses réglages. Les flèches le déplacent. Suppr le retire.",
    linkKeys: "Entrée sélectionne la liaison. Suppr la retire.",
    moved: (x, y) => `Déplacé en ${x}, ${y}`,
    refusals: {
      itself: () => "Un nœud ne peut pas être relié à lui-même.",
      twice: () => "Cette liaison existe déjà.",
      trigger: ({ to }) => `« ${to} » est un déclencheur : rien n’y mène.`,
      resource: ({ to }) =>
        `« ${to} » est une ressource, pas une étape. Reliez-la à un losange sous un agent.`,
      cycle: ({ from, to }) =>
        `« ${to} » mène déjà à « ${from} ». Seul un Tant que peut répéter des nœuds.`,
      kind: ({ to, input }) => `« ${to} » n’est pas du type qu’attend l’entrée ${input}.`,
      full: ({ input, most }) =>
        `L’entrée ${input} n’en accepte que ${most}. Retirez d’abord une liaison.`,
    },
    sameSide: "Une liaison joint une sortie à une entrée, ou un losange à une ressource.",
  },
);
