/** What people type to find a block, beside the words of its title and hint. In both languages. */
const SEARCH_WORDS = new Map(
  Object.entries({
    api_call:
      "rest swagger openapi endpoint github notion stripe airtable hubspot microsoft outlook teams crm",
    api_tool:
      "rest swagger openapi endpoint github notion stripe airtable hubspot microsoft outlook teams crm",
    calendar: "google event meeting appointment booking agenda calendrier réunion rendez-vous",
    call_workflow: "sub-workflow subworkflow child execute sous-workflow appeler",
    drive: "google docs file folder upload download fichier dossier téléverser télécharger",
    email_trigger: "imap email inbox mailbox gmail outlook channel courriel courrier boîte canal",
    extract_text: "pdf word docx document parse read file lire fichier",
    form_trigger: "survey questionnaire page upload fields formulaire sondage saisie champs",
    gmail: "google email e-mail inbox label reply courriel courrier boîte",
    http: "api rest url fetch get post pagination pages graphql",
    poll: "watch new row file email gmail drive sheets feed changes surveiller nouveau ligne fichier",
    run_failed: "error failure alert handler on error erreur échec alerte panne",
    send_email: "smtp e-mail notify attachment courriel courrier pièce jointe",
    send_message: "slack telegram whatsapp chat notify post channel prévenir publier canal",
    sheets: "google spreadsheet excel rows tableur feuille lignes",
    slack_trigger: "chat bot channel thread mention team canal fil équipe messagerie",
    sql: "postgresql mysql mariadb database select insert base de données requête",
    sql_tool: "postgresql mysql mariadb database base de données requête",
    store: "key value cache counter cursor dedupe remember clé valeur compteur curseur",
    table: "data rows records données lignes",
    telegram_trigger: "chat bot botfather channel group voice canal groupe messagerie vocal",
    transcribe: "speech voice note whisper audio stt transcription parole voix vocal",
    transform: "cel expression map filter filtrer",
    whatsapp_trigger: "chat bot meta business phone channel voice canal téléphone messagerie vocal",
  }),
);

export function searchWordsOf(type: string): string {
  return SEARCH_WORDS.get(type) ?? "";
}
