import { defineMessages } from "../ui/messages";

/** Where a role comes from, and how an invitation travels. */
export const useMemberMessages = defineMessages(
  {
    source: "Given",
    byHand: "By hand",
    byGroups: "By groups",
    both: (given: string, mapped: string) => `${given} by hand, ${mapped} by groups`,
    suspended: "Suspended until they sign in",
    followGroups: "Follow groups only",
    followGroupsTitle: (name: string) => `Let groups alone decide for ${name}`,
    followGroupsWarning:
      "The role that was given by hand is dropped. From then on, the keys that they made can do no more than they can, and stop when they lose access.",
    follows: (email: string) => `Follows ${email}`,
    followsWarning:
      "Your groups make you an owner, so this key can do no more than you can. It stops while the provider no longer confirms you. For a key that outlasts you, ask a platform administrator.",
    sendThrough: "Mail it through",
    noMail: "No mail: I will pass the link on",
    noSender: "To mail invitations, add an SMTP connection under Connections.",
    editorsSender: "An editor may have set up this connection, and could read the link and use it.",
    language: "Language of the mail",
    sent: (email: string) => `The mail server took the invitation for ${email}.`,
    notSent: "No mail was sent.",
    unknown: "The mail may not have gone.",
    mailedLink:
      "You can also pass this link on. It works once, and is not shown after you leave this page.",
  },
  {
    source: "Attribution",
    byHand: "À la main",
    byGroups: "Par les groupes",
    both: (given, mapped) => `${given} à la main, ${mapped} par les groupes`,
    suspended: "En suspens jusqu’à sa connexion",
    followGroups: "Suivre les groupes seuls",
    followGroupsTitle: (name) => `Laisser les groupes décider pour ${name}`,
    followGroupsWarning:
      "Le rôle attribué à la main disparaît. Les clés que cette personne a créées n’auront pas plus de droits qu’elle, et s’arrêteront avec son accès.",
    follows: (email) => `Suit ${email}`,
    followsWarning:
      "Vous êtes propriétaire par vos groupes : cette clé n’a pas plus de droits que vous. Elle s’arrête tant que le fournisseur ne vous confirme plus. Pour une clé indépendante de vous, voyez un administrateur de la plateforme.",
    sendThrough: "Envoyer par",
    noMail: "Pas d’e-mail : je transmettrai le lien",
    noSender:
      "Pour envoyer les invitations par e-mail, ajoutez une connexion SMTP dans Connexions.",
    editorsSender:
      "Un éditeur a peut-être configuré cette connexion, et pourrait lire le lien et s’en servir.",
    language: "Langue de l’e-mail",
    sent: (email) => `Le serveur de messagerie a pris l’invitation pour ${email}.`,
    notSent: "Aucun e-mail n’a été envoyé.",
    unknown: "L’e-mail n’est peut-être pas parti.",
    mailedLink:
      "Vous pouvez aussi transmettre ce lien. Il ne sert qu’une fois, et n’est plus affiché une fois cette page quittée.",
  },
);
