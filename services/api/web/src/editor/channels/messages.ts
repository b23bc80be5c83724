import { defineMessages } from "../../ui/messages";

export const useMessages = defineMessages(
  {
    title: (service: string) => `Set up ${service}`,
    guide: "Set-up guide",
    problem: "It shows a problem.",
    address: "Address for the service",
    snippet: "To paste at the service",
    test: "Test",
    register: "Register the address",
    registerHint: "It takes the place of any address that the service calls for this connection.",
    unregister: "Remove the webhook",
    unregisterHint: "Only needed if the service still calls an address for this connection.",
    publishFirst: "Publish the workflow first.",
    noConnection: "Choose a connection to test it.",
    published: {
      yes: "This trigger is published.",
      changed: "The published trigger has another connection or path. Publish again.",
      no: "This trigger is not published, so it takes no messages yet.",
    },
    lastMessage: (time: string) => `Last message: ${time}`,
    refused: (time: string) => `A request to this address was refused (${time}).`,
    noMessage: "No message has come yet.",
  },
  {
    title: (service) => `Configurer ${service}`,
    guide: "Guide de configuration",
    problem: "Il signale un problème.",
    address: "Adresse à donner au service",
    snippet: "À coller chez le service",
    test: "Tester",
    register: "Déclarer l’adresse",
    registerHint: "Elle remplace toute adresse que le service appelle pour cette connexion.",
    unregister: "Retirer le webhook",
    unregisterHint:
      "Utile seulement si le service appelle encore une adresse pour cette connexion.",
    publishFirst: "Publiez d’abord le workflow.",
    noConnection: "Choisissez une connexion pour la tester.",
    published: {
      yes: "Ce déclencheur est publié.",
      changed:
        "Le déclencheur publié a une autre connexion ou un autre chemin. Publiez de nouveau.",
      no: "Ce déclencheur n’est pas publié : il ne reçoit pas encore de messages.",
    },
    lastMessage: (time) => `Dernier message : ${time}`,
    refused: (time) => `Une requête à cette adresse a été refusée (${time}).`,
    noMessage: "Aucun message n’est encore arrivé.",
  },
);
