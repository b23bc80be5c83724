import { defineMessages } from "../ui/messages";
import { type BlockType, useCatalog } from "./catalog";

type Titles = Record<string, [title: string, hint?: string]>;

/** The built-in blocks' titles and hints. An English hint is the block's own description. */
const useBuiltInTitles = defineMessages<Titles>(
  {
    ai_transform: ["AI transform"],
    api_call: ["API call"],
    api_tool: ["API tool"],
    calendar: ["Google Calendar"],
    call_workflow: ["Call a workflow"],
    chat_respond: ["Chat: respond"],
    drive: ["Google Drive"],
    email_trigger: ["E-mail trigger"],
    http: ["HTTP request"],
    manual: ["Manual trigger"],
    mcp_call: ["MCP call"],
    mcp_server: ["MCP server"],
    mcp_tool: ["MCP tool"],
    message_agent: ["Message an agent"],
    poll: ["Poll for new items"],
    run_failed: ["When a run fails"],
    "sabar.reply": ["Answer in the channel"],
    send_email: ["Send an e-mail"],
    send_message: ["Send a message"],
    sheets: ["Google Sheets"],
    sql: ["SQL query"],
    sql_tool: ["SQL tool"],
    store: ["Stored value"],
    table: ["Data table"],
    transcribe: ["Transcribe audio"],
    whatsapp_trigger: ["WhatsApp trigger"],
  },
  {
    agent: ["Agent IA", "Confie une tâche à un modèle et exécute les outils qu’il demande."],
    ai_transform: ["Transformation par l’IA", "Exécute un code qu’un modèle a écrit une fois."],
    api_call: ["Appel d’API", "Appelle une opération d’une API décrite."],
    api_tool: ["Outil API", "Offre à l’agent les opérations choisies d’une API."],
    approval: ["Approbation", "Attend la décision d’une personne."],
    calendar: [
      "Google Agenda",
      "Liste, crée ou modifie des événements, ou trouve un créneau libre.",
    ],
    call_workflow: ["Appeler un workflow", "Exécute un workflow publié et en rend le résultat."],
    chat_model: ["Modèle de chat", "Un modèle d’un fournisseur, avec ses réglages."],
    chat_respond: ["Chat : répondre", "Publie un message ou une question dans la conversation."],
    chat_trigger: ["Déclencheur de chat", "Lance une exécution pour chaque message."],
    classify: ["Classer", "Un modèle choisit une catégorie, et donc une sortie."],
    code: ["Code", "Exécute du Python dans le bac à sable."],
    code_interpreter: ["Interpréteur de code", "Laisse l’agent exécuter du Python."],
    collect: ["Rassembler", "Réunit dans une liste les éléments d’une répartition."],
    drive: ["Google Drive", "Cherche, télécharge, exporte ou téléverse des fichiers."],
    email_trigger: [
      "Déclencheur e-mail",
      "Lance une exécution par e-mail reçu, et peut y répondre.",
    ],
    evaluation: ["Évaluation", "Note les résultats d’un jeu d’essai."],
    evaluation_trigger: ["Déclencheur d’évaluation", "Lance une exécution par ligne d’une table."],
    extract_text: ["Extraire le texte", "Lit le texte d’un PDF ou d’un autre document."],
    fail: ["Échouer", "Termine l’exécution par une erreur."],
    file_search: ["Recherche de fichiers", "Laisse l’agent chercher dans des documents."],
    form_trigger: ["Déclencheur de formulaire", "Lance une exécution par formulaire envoyé."],
    function_tool: ["Outil fonction", "Offre à l’agent une fonction à vous."],
    gmail: ["Gmail", "Cherche, lit, envoie ou classe des e-mails, ou y répond."],
    guardrails: ["Garde-fous", "Repère ou masque ce qui ne doit pas passer."],
    http: ["Requête HTTP", "Envoie une requête et en rend la réponse."],
    if: ["Si", "Choisit entre deux sorties selon une condition."],
    image_generation: ["Génération d’images", "Laisse l’agent créer des images."],
    manual: ["Déclencheur manuel", "Démarre depuis l’API, le terminal ou un autre workflow."],
    mcp_call: ["Client MCP", "Appelle un seul outil d’un serveur MCP."],
    mcp_server: ["Serveur MCP", "Sert des outils aux clients MCP."],
    mcp_tool: ["Outil MCP", "Offre à l’agent les outils d’un serveur MCP."],
    memory: ["Mémoire de conversation", "Garde les échanges d’un agent d’une exécution à l’autre."],
    message_agent: ["Message à un agent", "Interroge un workflow de chat publié."],
    note: ["Note", "Une remarque pour les lecteurs, jamais exécutée."],
    output_format: ["Format de sortie", "Fait répondre l’agent en JSON validé."],
    poll: [
      "Relever les nouveautés",
      "Répète une lecture, et lance une exécution par nouvel élément.",
    ],
    respond: ["Répondre", "Répond tout de suite à l’appelant du webhook."],
    run_failed: ["En cas d’échec", "Lance une exécution quand celle d’un autre workflow échoue."],
    "sabar.reply": ["Réponse dans le canal"],
    schedule: ["Planification", "Lance une exécution aux heures d’une ligne cron."],
    send_email: ["Envoyer un e-mail", "Envoie un e-mail par un serveur SMTP."],
    send_message: ["Envoyer un message", "Écrit dans Slack, Telegram ou WhatsApp."],
    server_command: ["Serveurs", "Exécute une commande par SSH."],
    set_state: ["Définir l’état", "Écrit des valeurs pour les nœuds suivants."],
    sheets: ["Google Sheets", "Lit, cherche, ajoute ou modifie les lignes d’une feuille."],
    shell: ["Shell", "Laisse l’agent lancer des commandes dans le bac à sable."],
    slack_trigger: ["Déclencheur Slack", "Répond aux messages directs et aux mentions dans Slack."],
    split: ["Répartir", "Exécute la suite une fois par élément d’une liste."],
    sql: ["Requête SQL", "Exécute une requête sur PostgreSQL ou MySQL."],
    sql_tool: ["Outil SQL", "Laisse l’agent interroger une base de données."],
    store: ["Valeur stockée", "Garde une valeur d’une exécution à l’autre."],
    switch: ["Aiguillage", "Prend la sortie du premier cas vérifié."],
    table: ["Table de données", "Cherche, ajoute ou modifie les lignes d’une table."],
    telegram_trigger: ["Déclencheur Telegram", "Répond aux messages envoyés à un bot Telegram."],
    tool: ["Outil", "Offre à l’agent une action, telle une requête HTTP."],
    transcribe: ["Transcrire un audio", "Change en texte la parole d’un fichier audio."],
    transform: ["Transformer", "Construit un texte ou une valeur JSON."],
    wait: ["Attendre", "Reprend après un délai ou à une date."],
    web_search: ["Recherche web", "Laisse l’agent chercher sur le web."],
    webhook: ["Webhook", "Lance une exécution pour chaque requête reçue."],
    whatsapp_trigger: ["Déclencheur WhatsApp", "Répond aux messages envoyés à un numéro WhatsApp."],
    while: ["Tant que", "Répète des nœuds tant qu’une condition tient."],
    workflow_tool: ["Outil Workflow", "Offre à l’agent un workflow publié."],
  },
);

/** A block's name and one line about it. An installed block's come from its own code. */
export function useBlockTitles() {
  const known = useBuiltInTitles();
  const { data: catalog } = useCatalog();
  const find = (type: string) => (Object.hasOwn(known, type) ? known[type] : undefined);
  return {
    title: (type: string) =>
      catalog?.[type]?.title ??
      find(type)?.[0] ??
      type.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase()),
    hint: (block: BlockType) =>
      find(block.type)?.[1] ?? block.description.split(/(?<=\.)\s/)[0]?.replaceAll("`", "") ?? "",
  };
}
